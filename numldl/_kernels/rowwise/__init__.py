"""The engine for row metrics.

`formulas` defines each metric as an expression (`expressions`) of two distributions (`sides`).
`fused` compiles any set of them into one kernel, and `evaluate` runs it over arrays.
"""
