"""Every private part of another library that numldl uses. `pyproject.toml` bounds the versions.

If one of these fails with a new version, mend the file that it names before raising the bound.
"""

import inspect
from importlib import import_module

import numba
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numba.core import caching

import numldl

PARTS = {
    "_kernels/cache.py": [
        "numba.core.caching:FunctionCache.cache_path",
        "numba.core.serialize:dumps",
        "numba.core.registry:cpu_target.target_context.codegen",
        "numba.core.codegen:CPUCodegen.magic_tuple",
    ],
    "_kernels/jit.py": [
        "numba.core.ccallback:CFunc.compile",
        "numba.core.compiler_lock:global_compiler_lock.acquire",
        "numba.core.registry:CPUDispatcher.compile",
        "numba.core.cpu:CPUTargetOptions._nrt",
        "numba.core.cpu:CPUTargetOptions.no_cfunc_wrapper",
    ],
    "_kernels/tasks.py": [
        "numba.core.base:BaseContext.get_abi_sizeof",
        "numba.core.base:BaseContext.make_array",
        "numba.core.cgutils:unpack_tuple",
    ],
    "_kernels/simd/values.py": [
        "numba.core.codegen:get_host_cpu_features",
        "numba.core.cgutils:get_or_insert_function",
        "numba.core.config:CPU_FEATURES",
    ],
    "_threads.py": ["numba.np.ufunc.parallel:_launch_threads"],
    "_output/results.py": [
        "xarray.core.indexing:PandasIndexingAdapter._dtype",
        "xarray:Variable.broadcast_equals",
        "xarray:Variable.no_conflicts",
        "xarray:Variable.set_dims",
    ],
    "_input/containers.py and _output/direction.py": [
        "xarray:DataArray._coords",
        "xarray:DataArray._indexes",
    ],
    "scoring/_sklearn.py": ["sklearn.metrics._scorer:_Scorer._score"],
    "scoring/run/groups.py": ["xarray.groupers:EncodedGroups.__init__"],
}


@pytest.mark.parametrize("part", [part for parts in PARTS.values() for part in parts])
def test_it_is_there(part):
    module, _, path = part.partition(":")
    found = import_module(module)
    for name in path.split("."):
        assert hasattr(found, name)
        found = getattr(found, name)


def test_numba_keeps_its_cache_where_cache_py_replaces_it():
    assert hasattr(numba.njit(dict_of), "_cache")
    assert hasattr(caching.FunctionCache(dict_of), "_cache_file")
    for method, parameters in (("load", ["key"]), ("save", ["key", "data"])):
        signature = inspect.signature(getattr(caching.IndexDataCacheFile, method))
        assert list(signature.parameters)[1:] == parameters


def dict_of(x):
    """What an object holds in its slots."""
    slots = {name for kind in type(x).__mro__ for name in getattr(kind, "__slots__", ())}
    return {name: type(getattr(x, name)) for name in slots - {"__weakref__"} if hasattr(x, name)}


def test_results_py_fills_every_slot_that_xarrays_constructors_do():
    ours = numldl.proj(pd.DataFrame(np.eye(2), [5, 6], ["a", "b"]))
    coords = {"sample": [5, 6], "class": np.array(["a", "b"], object)}
    theirs = xr.DataArray(np.eye(2), coords, ours.dims, attrs=ours.attrs)
    assert dict_of(ours) == dict_of(theirs)
    for name in (None, "sample"):
        a, b = ((x if name is None else x[name]).variable for x in (ours, theirs))
        assert (type(a), dict_of(a).keys()) == (type(b), dict_of(b).keys())
        assert dict_of(a._data) == dict_of(b._data)
    xr.testing.assert_identical(ours, theirs)
    xr.testing.assertions._assert_internal_invariants(ours, check_default_indexes=True)
