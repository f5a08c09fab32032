"""The kernels' own logarithm and exponential."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import numldl

from ..helpers import close


@given(st.floats(-323, 0), st.floats(-323, 0))
def test_logarithm_against_mpmath(a, b):
    u, v = 10**a, 10**b
    result = numldl.kl_divergence([u], [v], eps=0, validate=False)
    with mpmath.workdps(40):
        close(result, float(mpmath.mpf(u) * mpmath.log(mpmath.mpf(u) / v)), rtol=4e-15, atol=1e-300)


@pytest.mark.parametrize(("dtype", "lowest", "rtol"), [("f8", -700, 2e-15), ("f4", -80, 6e-7)])
def test_exponential_against_scipy(dtype, lowest, rtol):
    logits = np.column_stack([np.linspace(lowest, 0, 5001), np.zeros(5001)]).astype(dtype)
    result = numldl.intersection(
        np.array([1, 0], dtype), logits, pred_kind="logits", reduction=None
    )
    close(result, special.expit(logits[:, 0].astype(float)), rtol=rtol, atol=0)
