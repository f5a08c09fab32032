"""The engine that every metric shares.

A `request` says which metrics are wanted. A `plan` joins them with the input, and has `run` score
each block of it. That leaves a `state`, which merges with others and finishes into a result. A
`stream` does so batch by batch.
"""
