"""What a run or a sweep keeps on disk."""
