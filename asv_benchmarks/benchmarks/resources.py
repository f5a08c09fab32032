"""Peak memory, task counts and start-up."""

import dask.array as da

import numldl

FIRST_SCORE = "import numldl; numldl.score([[0.5, 0.5]], [[0.4, 0.6]])"
EMPTY_CACHE = """
import os, tempfile
folder = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = folder.name
"""


def lazy_rows(n_chunks, chunk_rows):
    return da.full((n_chunks * chunk_rows, 4), 0.25, chunks=(chunk_rows, 4))


class LazyMemory:
    params = (10_000_000, 100_000_000)
    param_names = ("rows",)
    timeout = 300

    def peakmem_summary(self, rows):
        _, D = numldl.make_ldl(rows, chunks=1_000_000, random_state=0)
        numldl.summarize(numldl.score(D, [1 / 3] * 3, reduction=None)).compute()


class Graph:
    params = (100, 10_000)
    param_names = ("chunks",)

    def setup(self, chunks):
        self.rows = lazy_rows(chunks, 1000)

    def time_build(self, chunks):
        dict(numldl.score(self.rows, self.rows).data.dask)

    def track_tasks(self, chunks):
        return len(numldl.score(self.rows, self.rows).data.dask)

    track_tasks.unit = "tasks"


class StartUp:
    def setup(self):
        numldl.score([[0.5, 0.5]], [[0.4, 0.6]])

    def timeraw_import(self):
        return "import numldl"

    def timeraw_first_score(self):
        return FIRST_SCORE

    def timeraw_first_score_with_empty_cache(self):
        return EMPTY_CACHE + FIRST_SCORE
