"""The engine that takes formulas over the rows of two arrays.

`program` checks the formulas' graphs, and `kernel` compiles them into one of the loop orders
(`across`, `along`, `loops`) and into `reducers`. `planning` chooses among those for a layout, and
`evaluate` runs the kernel over arrays, to give a table or sums.
"""
