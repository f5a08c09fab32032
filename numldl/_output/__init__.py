"""From arrays to labelled results, which line up with the input and know their direction."""
