"""The public metrics, and `score`, which runs any set of them in one pass."""
