"""From what users hold to labelled arrays that match. Nothing here computes or changes a value.

`containers` takes any input apart into `arrays`. `kinds` and `dims` decide what each side holds,
`align` and `classes` match the labels, and `inputs` puts those steps together.
"""
