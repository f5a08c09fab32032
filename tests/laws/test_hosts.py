"""Inside other people's processes: threads, forks, clusters and signals."""

import os
import sys
from pathlib import Path

import pytest

from ..helpers import run_python

TESTS = {"PYTHONPATH": str(Path(__file__).parents[1])}
layers = pytest.mark.parametrize("layer", ["workqueue", "omp"])
posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


def run_on_layer(code, folder, layer):
    if layer == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", exc_type=ImportError)
    return run_python(code, folder, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="3", **TESTS)


@posix
@layers
def test_threads_and_processes_give_the_same_bits(tmp_path, layer):
    code = """
        import multiprocessing, numba, workload
        from concurrent.futures import ThreadPoolExecutor

        if __name__ == "__main__":
            digests = [workload.digest()]
            print(numba.threading_layer(), multiprocessing.get_start_method(allow_none=True))
            with ThreadPoolExecutor(8) as pool:
                running = pool.map(workload.digest, range(8))
                digests += [workload.digest(), *running]
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    digests += pool.map(workload.digest, range(2))
            numba.set_num_threads(2)
            digests.append(workload.digest())
            print(len(set(digests)), numba.get_num_threads())
    """
    assert run_on_layer(code, tmp_path, layer).split() == [layer, "None", "1", "2"]


def test_dask_schedulers(tmp_path):
    code = """
        import dask, dask.array as da, numpy as np, workload
        from distributed import Client

        def pool_started():
            from numba.np.ufunc import parallel
            return parallel._is_initialized

        if __name__ == "__main__":
            want = workload.results()
            lazy = workload.results(lambda x: da.from_array(x, (50_000, -1)))
            def check(results):
                for result, expected in zip(results, want, strict=True):
                    np.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-12)
            for scheduler in ("threads", "processes", "synchronous"):
                check(dask.compute(*lazy, scheduler=scheduler, num_workers=2))
            with workload.local_cluster(threads=2) as cluster, Client(cluster) as client:
                check(dask.compute(*lazy))
                print(*client.run(pool_started).values())
    """
    assert run_on_layer(code, tmp_path, "workqueue") == "False False"


def test_dask_threads_never_start_the_pool(tmp_path):
    code = """
        import numldl
        from numba.np.ufunc import parallel

        _, D = numldl.make_ldl(400_000, chunks=100_000)
        print(numldl.chebyshev(D, D).compute().item(), parallel._is_initialized)
    """
    assert run_python(code, tmp_path) == "0.0 False"


@pytest.mark.skipif(sys.platform != "linux", reason="reads libgomp's setting")
def test_the_hosts_openmp_thread_count_is_left_alone(tmp_path):
    code = """
        import ctypes, numldl
        from numba.np.ufunc import omppool

        openmp = ctypes.CDLL(omppool.__file__)  # finds the runtime that Numba is linked to
        openmp.omp_set_num_threads(7)  # as torch.set_num_threads does
        _, D = numldl.make_ldl(100_000)
        numldl.score(D, D)
        print(openmp.omp_get_max_threads())
    """
    assert run_on_layer(code, tmp_path, "omp") == "7"


@pytest.mark.skipif(sys.platform != "linux", reason="finds the library by its name on Linux")
def test_forks_under_tbb_are_silent(tmp_path):
    library = Path(sys.prefix, "lib")
    if not (library / "libtbb.so.12").exists():
        pytest.skip("needs the tbb package")
    code = """
        import os, warnings, numba, numldl

        warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # Python's own
        os.dup2(1, 2)
        _, D = numldl.make_ldl(100_000)
        numldl.score(D, D)
        if (child := os.fork()) == 0:
            os._exit(int(numldl.score(D, D)[0]))
        print(os.waitpid(child, 0)[1], numba.threading_layer(), numldl.score(D, D)[0].item())
    """
    assert run_python(code, tmp_path, LD_LIBRARY_PATH=str(library)) == "0 tbb 0.0"


def test_a_host_that_disables_the_jit(tmp_path):
    code = """
        import numba, numldl

        print(numldl.chebyshev([0.5, 0.5], [0.25, 0.75]).item(), numba.config.DISABLE_JIT)
        print(numldl.get_geometric_soft_labels(2, 0.25).values[0, 0])
    """
    cold = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python(code, tmp_path, **cold).split() == ["0.25", "1", "0.75"]


@posix
def test_a_fork_while_another_thread_compiles(tmp_path):
    code = """
        import os, signal, threading, time, numldl
        from numba.core.compiler_lock import global_compiler_lock

        def compile_slowly():
            with global_compiler_lock:
                holding.set()
                time.sleep(0.5)

        _, D = numldl.make_ldl(100_000)
        numldl.score(D, D)
        holding = threading.Event()
        threading.Thread(target=compile_slowly).start()
        holding.wait()
        if (child := os.fork()) == 0:
            signal.alarm(100)
            os._exit(int(numldl.euclidean(D, D) + numldl.score(D, D)[0]))
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code, tmp_path) == "0"


@posix
def test_losing_a_worker(tmp_path):
    code = """
        import os, signal, numldl, workload, numpy as np
        from distributed import Client

        def die_once(block, block_id):
            if block_id[0] == 12 and not os.path.exists("died"):
                open("died", "w").close()
                os.kill(os.getpid(), signal.SIGKILL)
            return block

        if __name__ == "__main__":
            _, D = numldl.make_ldl(200_000, chunks=10_000, random_state=0)
            want = abs(D.values - 1 / 3).max(1).mean()
            with workload.local_cluster(threads=1) as cluster, Client(cluster):
                result = numldl.score(D.data.map_blocks(die_once, meta=D.data._meta), [1 / 3] * 3)
                print(np.isclose(result[0].compute(), want, rtol=1e-12), os.path.exists("died"))
    """
    assert run_python(code, tmp_path, **TESTS) == "True True"


@posix
def test_ctrl_c_interrupts_and_the_next_call_works(tmp_path):
    code = """
        import os, signal, threading, numldl, numpy as np

        signal.signal(signal.SIGINT, signal.default_int_handler)
        endless = np.broadcast_to(np.full(8, 1 / 8), (10**13, 8))  # hours of work
        numldl.score(endless[:100_000], endless[:100_000])
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            numldl.score(endless, endless)
        except KeyboardInterrupt:
            print(numldl.score(endless[:100_000], endless[:100_000])[-1].item())
    """
    assert run_python(code, tmp_path) == "1.0"


def test_import_is_light(tmp_path):
    code = """
        import sys, threading, numldl
        from numba.np.ufunc import parallel

        print(threading.active_count(), parallel._is_initialized)
        numldl.score([0.5, 0.5], [0.5, 0.5])
        print(sorted({"scipy.stats", "matplotlib", "dask", "pooch"} & set(sys.modules)))
    """
    assert run_python(code, tmp_path).split() == ["1", "False", "[]"]


def test_a_worker_thread_can_ask_for_more_cores(tmp_path):
    code = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, numldl

        D, P = np.random.default_rng(0).dirichlet(np.ones(8), (2, 300_000))
        seen = set()

        def job(n):
            with numldl.use_threads(n):
                return numldl.score(D, P).values.tolist()

        want = job(1)
        threading.setprofile(lambda *_: seen.add(threading.get_ident()))
        with ThreadPoolExecutor(1) as pool:
            for n in (1, 2):
                print(pool.submit(job, n).result() == want, len(seen) > 1)
    """
    assert run_python(code, tmp_path).split() == ["True", "False", "True", "True"]
