"""Data to score: generated, degraded on purpose, or published."""
