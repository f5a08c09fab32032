import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from .measure import PROMISE, row_for
from .settings import SETTINGS


def main(runs, words):
    names = [name for name in SETTINGS if not words or any(word in name for word in words)]
    broken = []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name, (row, kept) in zip(names, pool.map(partial(row_for, runs), names), strict=True):
            print(row, flush=True)
            broken += [] if kept else [name]
    return f"Under {PROMISE:.0%}: {broken}" if broken else 0


if __name__ == "__main__":
    numbers = [int(x) for x in sys.argv[1:] if x.isdigit()]
    sys.exit(main(numbers[0] if numbers else 1000, [x for x in sys.argv[1:] if not x.isdigit()]))
