"""The definitions of the metrics, a family in each file. `scoring` runs them."""
