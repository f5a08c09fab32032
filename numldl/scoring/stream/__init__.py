"""Rows that come in batches: an Accumulator's, or the partitions of a dask DataFrame."""
