"""The Python API. The commands call the same code."""
