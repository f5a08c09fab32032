"""The one layer that reads inputs, aligns them, maps over dask blocks and labels results."""
