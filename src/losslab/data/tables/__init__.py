"""Users' tables: file, cells, columns, features."""
