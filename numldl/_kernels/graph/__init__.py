"""The language of formulas, which knows nothing of loops or layouts.

`expressions` builds checked graphs, `kinds` makes a distribution of each kind of input, and
`interpreter` evaluates a graph with plain NumPy.
"""
