"""Explicit SIMD for Numba kernels.

Numba's auto-vectoriser gives up on logarithms, maxima and short rows, so the hot loops say what
each vector does. They are ordinary Python functions that run once, at compile time, inside a
Numba intrinsic: arithmetic on a `Value` emits portable LLVM instructions instead of computing.
"""
