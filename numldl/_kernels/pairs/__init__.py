"""One formula between each row of one matrix and each row of another.

`terms` splits the formula, so that the row engine computes what depends on one side once, into
panels. `kernel` takes the rest over register patches of pairs, and feeds a `matrix` or each row's
`best` few.
"""
