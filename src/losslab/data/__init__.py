"""Sources to tensors, and tensors to batches."""
