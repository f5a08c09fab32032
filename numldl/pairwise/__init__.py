"""Scores between all pairs of rows: as a matrix, or as each row's nearest neighbours."""
