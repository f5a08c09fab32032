"""numldl beside its peers and its targets: `python -m asv_benchmarks.compare`."""
