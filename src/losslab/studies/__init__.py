"""A sweep's results to statistics, and statistics to a report."""
