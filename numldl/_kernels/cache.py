"""Compiled kernels on disk. The cache may save time, but can never cost a result.

Numba's own cache overlooks options and edits in other files, trusts damaged files, fails with the
disk, and never shrinks. This keeps its choice of folder and its serialisation, and replaces the
files: one for each compilation, named by all that went into it, and with a checksum.
"""

import hashlib
import os
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from types import FunctionType

import llvmlite
import numba
from numba.core import caching, registry, serialize
from numba.core.ccallback import CFunc

MOST_FILES = 500  # of some 100 kB each
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def name_for(*facts: object) -> str:
    """A digest of a compilation's surroundings and own facts, which need a stable `repr`."""
    return hashlib.sha256(repr((_surroundings(), facts)).encode()).hexdigest()[:24]


def attach(compiler: registry.CPUDispatcher | CFunc, source: FunctionType) -> None:
    """Cache the one signature that is compiled from `source`, under its name."""
    with suppress(RuntimeError, OSError):  # nowhere to write: compile in each process
        compiler._cache = store = caching.FunctionCache(source)
        store._cache_file = _File(Path(store.cache_path, f"{source.__name__}.kernel"))


class _File:
    """What Numba's `Cache` asks of its files. The name is the key, so Numba's is not needed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def load(self, key: object) -> object:
        try:
            contents = self.path.read_bytes()
        except OSError:
            return None
        checksum, payload = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            return None
        with suppress(OSError):
            os.utime(self.path)  # the least recently used go first
        return pickle.loads(payload)

    def save(self, key: object, compiled: object) -> None:
        payload = serialize.dumps(compiled)
        # With the same suffix, what a killed process leaves behind is pruned in its turn.
        draft = self.path.with_stem(uuid.uuid4().hex)
        with suppress(OSError):
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)
            files = sorted(self.path.parent.glob("*.kernel"), key=os.path.getmtime)
            for stale in files[:-MOST_FILES]:
                stale.unlink(missing_ok=True)


def _sources(folder: Traversable) -> bytes:
    """All the Python under a folder, which may lie in a zip file."""
    entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    wanted = [x for x in entries if x.is_dir() or x.name.endswith(".py")]
    return b"".join(_sources(x) if x.is_dir() else x.read_bytes() for x in wanted)


@cache
def _surroundings() -> tuple[object, ...]:
    return (
        hashlib.sha256(_sources(resources.files(__package__))).hexdigest(),
        registry.cpu_target.target_context.codegen().magic_tuple(),  # the system, CPU and features
        (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__),
    )
