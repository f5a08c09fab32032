"""The engine for row metrics.

`formulas` defines each metric as an expression (`expressions`) of two distributions (`sides`).
`kernel` compiles any set of them into one of two loop orders, `across` and `along`, and
`evaluate` runs that over arrays.
"""
