"""What the rows leave behind, and how that becomes a labelled result."""
