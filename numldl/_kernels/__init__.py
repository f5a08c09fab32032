"""The arithmetic: plain NumPy arrays in and out, with no labels and no dask."""
