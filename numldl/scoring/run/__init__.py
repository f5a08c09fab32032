"""Scoring blocks of rows. All of this may run in a dask task."""
