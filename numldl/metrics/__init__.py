"""The metrics, and the way from `score` to the kernel.

A `definition` is expressions, the sums that they go into, and a finish. `requests` parses what the
caller asks for, `selection` turns that into one kernel's formulas, and a `plan` runs those on a
block. `scoring` and the `accumulator` then both run, merge and finish.
"""
