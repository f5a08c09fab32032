"""The disk cache, on a copy of the package that the tests can edit."""

import os
import shutil
from pathlib import Path

import pytest

import numldl
from numldl._kernels import cache

from ..helpers import finish, run_python, start_python

SCORE = """
    import numldl, numpy as np
    from numba.core import event

    with event.install_recorder("numba:run_pass") as compilations:
        for dtype in {dtypes}:
            print(numldl.total_variation(*np.array([[1, 0], [0.5, 0.5]], dtype)).item())
    print("compiled" if compilations.buffer else "loaded")
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(numldl.__file__).parent, tmp_path / "numldl", ignore=ignore)


def test_processes_that_start_cold_together(package):
    orders = [["f4", "f8"], ["f8", "f4"]] * 2
    processes = [
        start_python(SCORE.format(dtypes=order), package.parent, f"p{i}")
        for i, order in enumerate(orders)
    ]
    assert [finish(process).split()[:2] for process in processes] == [["0.5", "0.5"]] * 4
    assert run_python(SCORE.format(dtypes=orders[0]), package.parent).split() == [
        "0.5",
        "0.5",
        "loaded",
    ]


def test_an_edited_formula_is_never_stale(package):
    code = SCORE.format(dtypes=["f8"])
    assert run_python(code, package.parent).split() == ["0.5", "compiled"]
    formulas = package / "metrics/distances.py"
    formulas.write_text(
        formulas.read_text().replace(
            "absolute_distance(u, v) * 0.5", "absolute_distance(u, v) * 0.125"
        )
    )
    assert run_python(code, package.parent).split() == ["0.125", "compiled"]


def test_an_edit_in_a_zip_file_changes_the_key(package):
    code = """
        import sys; sys.path.insert(0, "numldl.zip")
        from numldl._kernels import cache
        assert ".zip" in cache.__file__
        print(cache.name_for())
    """
    names = []
    for edit in ("", "# an edit"):
        with (package / "_kernels/simd/values.py").open("a") as file:
            file.write(edit)
        shutil.make_archive(package, "zip", package.parent, "numldl")
        names.append(run_python(code, package.parent))
    assert names[0] != names[1]


def test_nowhere_to_write(package):
    # Files in the folders' places stop even root, which ignores permissions.
    (package / "_kernels/__pycache__").touch()
    (home := package.parent / "home").touch()
    code, env = SCORE.format(dtypes=["f8"]), {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    assert [run_python(code, package.parent, **env).split() for _ in range(2)] == [
        ["0.5", "compiled"]
    ] * 2


def cached_files(package, name=""):
    return sorted(package.glob(f"_kernels/__pycache__/{name}*.kernel"))


def test_damaged_files_are_replaced(package):
    code = SCORE.format(dtypes=["f8"])
    run_python(code, package.parent)
    whole = {file: file.read_bytes() for file in cached_files(package)}
    damages = lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes(500) + b[1499:]
    damaged = {file: damage(whole[file]) for file, damage in zip(whole, damages, strict=True)}
    for file, contents in damaged.items():
        file.write_bytes(contents)
    assert run_python(code, package.parent).split() == ["0.5", "compiled"]
    assert all(file.read_bytes() != contents for file, contents in damaged.items())
    assert run_python(code, package.parent).split() == ["0.5", "loaded"]


def test_a_full_disk_leaves_nothing_behind(package):
    pytest.importorskip("resource")
    limit = "\n    import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    code = limit + SCORE.format(dtypes=["f8"])
    assert run_python(code, package.parent, PYTHONDONTWRITEBYTECODE="1").split()[0] == "0.5"
    assert cached_files(package) == []


def test_other_processors_and_versions_have_files_of_their_own(package):
    code = SCORE.format(dtypes=["f8"])
    newer = "\n    import numba; numba.__version__ += '.post1'"
    run_python(code, package.parent)
    assert run_python(code, package.parent, NUMBA_CPU_NAME="generic").split() == ["0.5", "compiled"]
    assert run_python(newer + code, package.parent).split() == ["0.5", "compiled"]
    assert run_python(code, package.parent).split() == ["0.5", "loaded"]


def test_the_least_recently_used_files_go(package):
    run_python(SCORE.format(dtypes=["f8"]), package.parent)
    (used,) = cached_files(package, "score_rows")
    os.utime(used, (0, 0))
    for i in range(1, cache.MOST_FILES + 20):
        (file := used.with_stem(f"old{i}")).touch()
        os.utime(file, (i, i))
    run_python(SCORE.format(dtypes=["f8", "f4"]), package.parent)
    left = cached_files(package)
    assert len(left) == cache.MOST_FILES
    assert used in left
    assert used.with_stem("old21") not in left
