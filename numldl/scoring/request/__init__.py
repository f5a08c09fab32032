"""Which metrics are wanted, and what the kernel must add up for them."""
