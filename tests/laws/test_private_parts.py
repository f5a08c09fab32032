"""Every private part of another library that numldl uses. It uses none of xarray's.

If one of these fails with a new version, mend the file that it names. Numba's are so many that
`pyproject.toml` also bounds its version.
"""

import inspect
from importlib import import_module

import dask.dataframe as dd
import numba
import pandas as pd
import pytest
from numba.core import caching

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
    "scoring/_sklearn.py": ["sklearn.metrics._scorer:_Scorer._score"],
    "analysis/_styler.py": ["pandas.io.common:get_handle", "pandas.io.formats.style:Styler._copy"],
    "_blocks.py and _input/containers.py": ["dask.array:Array._meta"],
    "scoring/stream/partitions.py": ["dask.dataframe:Series._meta"],
}


@pytest.mark.parametrize("part", [part for parts in PARTS.values() for part in parts])
def test_it_is_there(part):
    module, _, path = part.partition(":")
    found = import_module(module)
    for name in path.split("."):
        assert hasattr(found, name)
        found = getattr(found, name)


def test_numba_keeps_its_cache_where_cache_py_replaces_it():
    assert hasattr(numba.njit(lambda: 0), "_cache")
    assert hasattr(caching.FunctionCache(test_it_is_there), "_cache_file")
    for method, parameters in (("load", ["key"]), ("save", ["key", "data"])):
        signature = inspect.signature(getattr(caching.IndexDataCacheFile, method))
        assert list(signature.parameters)[1:] == parameters


def test_dasks_expressions_are_as_partitioned_py_rewrites_them(tmp_path):
    pd.DataFrame({"p": [[0.5, 0.5]], "y": [1]}).to_parquet(tmp_path / "rows.parquet")
    column = dd.read_parquet(tmp_path / "rows.parquet")["p"]
    selection, reader = column.expr.walk()
    assert type(selection).__name__ == "Projection"
    assert type(reader).__name__.startswith("ReadParquet")
    assert isinstance(reader.operand("kwargs"), dict)
    assert "_dataset_info_cache" in reader._parameters
    assert "checksum" in reader._dataset_info
    assert callable(reader.substitute_parameters)
    assert callable(column.expr.substitute)


def test_a_datasets_column_is_as_tables_py_reads_it():
    datasets = pytest.importorskip("datasets")
    column = datasets.Dataset.from_dict({"y": [5, 6, 7]}).select([2, 0])["y"]
    assert column.source._indices.column(0).to_pylist() == [2, 0]
    assert column.source.data.column(column.column_name).to_pylist() == [5, 6, 7]
