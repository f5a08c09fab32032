"""Between what users hold and the kernels: reading input, running blocks and labelling results.

Reading is pure. `containers` takes any input apart into `arrays`, `roles` has the table of rules
for what each side holds, `align` and `classes` match labels, and `pairs` puts those steps together.
"""
