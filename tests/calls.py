"""Ways to make a call. They need pytest, which `helpers` must do without, for `portable`."""

import re

import pytest

from numldl import Accumulator


def refused(words):
    return pytest.raises(ValueError, match=re.escape(words))


def streamed(metrics, *batches, **options):
    total = Accumulator(metrics, **options)
    for batch in batches:
        total.update(*batch)
    return total
