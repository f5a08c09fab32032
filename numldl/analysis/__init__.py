"""From a table of scores to conclusions: intervals, paired tests and ranks."""
