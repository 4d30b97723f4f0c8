"""Sources to tensors, and tensors to batches."""

EDITION = 2  # of the rules for reading and splitting; a stored run keeps the edition that it started with
