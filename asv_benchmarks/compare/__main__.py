"""Print numldl beside its peers as ratios, with the worst gaps to target last."""

import argparse
import secrets
import warnings
import zlib

import numpy as np

from . import (
    arrivals,
    by_hand,
    classifiers,
    conclusions,
    evaluation,
    everyday,
    functions,
    neighbours,
    processes,
    report,
    reports,
    scoring,
)

MODULES = (
    scoring,
    classifiers,
    evaluation,
    everyday,
    reports,
    conclusions,
    arrivals,
    neighbours,
    functions,
    by_hand,
    processes,
)
SECTIONS = {f.__name__: f for module in MODULES for f in module.SECTIONS}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", help=f"by default all: {', '.join(SECTIONS)}")
parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000), help="draws the widths")
parser.add_argument("--write", action="store_true", help="update results.csv and the manual")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"unknown sections: {', '.join(unknown)}")

warnings.simplefilter("ignore")  # the peers', on zeros and constant rows
print(f"seed {arguments.seed}")
results = []
for name in arguments.sections or SECTIONS:
    first = len(results)
    for result in SECTIONS[name](
        np.random.default_rng([arguments.seed, zlib.crc32(name.encode())])
    ):
        results.append(result)
        print(report.line(result), flush=True)
    if arguments.write:
        report.record(name, results[first:], arguments.seed)

misses = sorted((result for result in results if result.missed), key=lambda result: -result.margin)
print(
    f"\n{len(misses)} of {len(results)} cases miss their target",
    *map(report.line, misses),
    sep="\n",
)
if arguments.write:
    report.write_page()
