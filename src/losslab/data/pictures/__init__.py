"""Users' pictures: files, digits, labelled folders."""
