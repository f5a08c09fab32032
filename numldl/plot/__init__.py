"""Pictures. They need the `plot` extra, and each returns its matplotlib Figure."""
