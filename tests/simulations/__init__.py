"""How often the intervals hold the truth: python -m tests.simulations [runs] [words of a name].

It prints the table in docs/intervals.md, and fails if a promise is broken.
"""
