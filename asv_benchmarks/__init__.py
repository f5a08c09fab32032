"""Speed: `benchmarks` is tracked by asv, and `compare` times numldl beside its peers."""
