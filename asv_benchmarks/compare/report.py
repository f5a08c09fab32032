"""Writing results into docs/performance.md and its chart."""

import math
import os
import re
from importlib.metadata import version
from pathlib import Path
from statistics import median

import llvmlite.binding
import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[2] / "docs"
PACKAGES = [
    "numba",
    "numpy",
    "scipy",
    "xarray",
    "dask",
    "scikit-learn",
    "torch",
    "jax",
    "numkong",
    "python-ldl",
    "dlordinal",
]


def times(ratio):
    return f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.3g}"


def target_text(result):
    return (
        "none"
        if math.isnan(result.target)
        else f"{'≥' if result.at_least else '≤'} {result.target:g}"
    )


def line(result):
    verdict = f"{'MISS' * result.missed:4} {times(result.ratio):>7} ({target_text(result)})"
    return f"{verdict}  {result.claim} | {result.case} | {result.detail}"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def write(results, seed):
    claims = {}
    for result in results:
        claims.setdefault(result.claim, []).append(result)
    summary = []
    for claim, group in claims.items():
        ratios, misses = [r.ratio for r in group], sum(r.missed for r in group)
        spread = f" ({times(min(ratios))} to {times(max(ratios))})" * (len(group) > 1)
        met = "" if math.isnan(group[0].target) else f"{len(group) - misses} of {len(group)}"
        summary.append(
            [
                claim,
                target_text(group[0]),
                times(median(ratios)) + spread,
                f"**{met}**" if misses else met,
            ]
        )

    def cases(chosen):
        rows = [[r.claim, r.case, target_text(r), times(r.ratio), r.detail] for r in chosen]
        return table(["what: against", "case", "target", "ratio", "numldl; the other"], rows)

    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cpu = llvmlite.binding.get_host_cpu_name()
    blocks = {
        "machine": f"Seed {seed}, on {os.cpu_count()} cores ({cpu}) with {memory:.0f} GiB, and "
        + ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        + ".",
        "summary": table(["what: against", "target", "median (range)", "cases met"], summary),
        "headline": cases(
            r for claim in claims if re.match("score[,:]", claim) for r in claims[claim]
        ),
        "scale": cases(r for r in results if re.search("zarr|memory|50 MB|graph", r.claim)),
        "misses": cases(sorted((r for r in results if r.missed), key=lambda r: r.margin)),
    }
    page = DOCS / "performance.md"
    text = page.read_text()
    for name, block in blocks.items():
        before, rest = text.split(f"<!-- {name} -->")
        text = f"{before}<!-- {name} -->\n\n{block}\n\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)
    chart({claim: group for claim, group in claims.items() if not math.isnan(group[0].target)})


def chart(claims):
    figure, ax = plt.subplots(figsize=(9, 1 + 0.21 * len(claims)), layout="constrained")
    for y, group in enumerate(claims.values()):
        for missed, style in ((False, "C0o"), (True, "C3x")):
            margins = [r.margin for r in group if r.missed == missed]
            ax.plot(
                margins,
                [y] * len(margins),
                style,
                markersize=4,
                alpha=0.7,
                label=None if y else ["met", "missed"][missed],
            )
    ax.axvline(1, color="0.3", linewidth=1)
    ax.set_yticks(range(len(claims)), list(claims), fontsize=8)
    ax.set(
        xscale="log",
        xlabel="each case's margin over its target (right is better)",
        ylim=(len(claims) - 0.5, -0.5),
    )
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.grid(alpha=0.25)
    ax.legend(loc="upper right")
    figure.savefig(DOCS / "performance.png", dpi=100)
