"""The engine that every metric shares: plan, run, merge and finish.

`requests` parses which metrics are wanted, and `terms` lists what the kernel must add up for them.
A `plan` joins those with the input, and runs a `block` scorer over it. That leaves a `state`, which
merges with others and finishes into values, and the `layout` labels those.
"""
