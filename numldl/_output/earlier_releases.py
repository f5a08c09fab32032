"""The direction of a table that a release up to 0.3 saved, which has no record of its own."""

import numpy as np
import xarray as xr

from .._input.arrays import Variable
from .ranges import is_untouched
from .results import DIRECTION


def saved_direction(scores: xr.DataArray) -> Variable | None:
    """It is None if the table has none, or if arithmetic has touched it since."""
    coord, attr = scores.coords.variables.get(DIRECTION), scores.attrs.get(DIRECTION)
    # 0.1 marked nothing, but loading sets an encoding, which arithmetic takes away.
    of_first = (
        "comment" not in coord.attrs if coord is not None else "class_dim" not in scores.attrs
    )
    if not (scores.encoding if of_first else is_untouched(scores)):
        return None
    # The variables of a Dataset share one coordinate. Skill is known by its reference, and one
    # metric's scores have an attribute, which counts unless a join has changed the coordinate.
    if "reference_kind" in scores.attrs and "baseline" not in scores.attrs:
        coord = xr.Variable((), True)
    elif coord is None:
        return None if attr is None or "metric" in scores.dims else xr.Variable((), bool(attr))
    elif attr is not None and not coord.ndim and coord.values == coord.attrs.get("at_first"):
        return xr.Variable((), bool(attr))
    # Up to 0.2, a direction that had been given was saved as one value for all the metrics.
    if not coord.ndim and "metric" in scores.dims and "at_first" not in coord.attrs:
        return xr.Variable(["metric"], np.full(scores.sizes["metric"], coord.values))
    return coord
