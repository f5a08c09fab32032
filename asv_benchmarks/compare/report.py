"""Keeping results in results.csv, and summing them up in docs/performance.md."""

import math
import os
from importlib.metadata import version
from pathlib import Path

import llvmlite.binding
import pandas as pd

RESULTS = Path(__file__).parents[1] / "results.csv"
PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
PACKAGES = ["numba", "numpy", "scipy", "scikit-learn", "torch", "torchmetrics", "jax", "faiss-cpu"]

# The page's rows: a job, what a user would run instead, and how its claims start.
JOBS = [
    ("the six default metrics", "torch.compile or jax.jit", "score, float"),
    ("the six default metrics", "python-ldl", "score: python-ldl"),
    ("the same on 200 x 6", "python-ldl", "score on 200"),
    ("rank metrics", "python-ldl", ("spearman, kendall:", "dpa", "match_m")),
    ("KL of a language model's logits", "torch.compile", "KL of logits"),
    ("the same with top-1 and top-5 agreement", "torch.compile", "KL and top"),
    ("cross-entropy of labels and logits", "`F.cross_entropy`", "cross-entropy of labels"),
    ("top-5 accuracy, 1,000 classes and more", "`torch.topk`", "top_k@5"),
    ("accuracy, 1,000 classes and more", "NumPy's `argmax`", "accuracy on wide rows: argmax"),
    ("metrics of two label vectors", "scikit-learn", "hard labels"),
    ("`Accumulator.update`, 256 x 10", "torchmetrics", "Accumulator"),
    ("`calibration_error`", "torchmetrics", "calibration_error"),
    ("`bootstrap` of a million rows", "`scipy.stats.bootstrap`", "bootstrap"),
    ("`bootstrap` on a grid, or of macro F1", "a percentile interval in NumPy", "intervals"),
    ("`roc_auc`, `average_precision`", "scikit-learn", "curves: scikit"),
    ("`bootstrap` of `roc_auc`", "DeLong's, by two sorts in NumPy", "an interval for roc_auc"),
    ("`roc_auc` by user", "polars' `group_by` and `rank`", "roc_auc by user"),
    ("`roc_auc` in batches of about 100", "torchmetrics", "roc_auc in batches"),
    ("accuracy by subject, with intervals", "`argmax` and pandas", "accuracy by subject"),
    ("one metric of 50 models", "a line of NumPy for each", "one metric of 50"),
    ("Python's uneven lists, and dicts", "a comprehension", "Python's rows"),
    ("`plcc`, `srcc`", "a matrix product and SciPy", "correlations"),
    ("`categorize` with `fair_rps`", "xskillscore", "fair_rps"),
    ("`krippendorff_alpha`", "krippendorff", "krippendorff"),
    ("a map of RPS over time", "NumPy", "a map of RPS"),
    ("400,000 slices", "NumPy and `groupby`", "400,000"),
    ("`update` on tokens with `ignore_index`", "PyTorch", "tokens with"),
    ("15 more calls, in five containers", "a line of NumPy, SciPy or scikit-learn", "newer calls"),
    ("`count_votes`", "`pd.crosstab`", "count_votes"),
    (
        "`nearest`: Euclidean, cosine, KL and the like",
        "faiss, scikit-learn or torch",
        "nearest by a",
    ),
    (
        "`nearest`: Chebyshev, Canberra, Jensen-Shannon",
        "faiss or scikit-learn",
        ("nearest by c", "nearest by j"),
    ),
    ("`pairwise_euclidean`", "scikit-learn, SciPy or torch", "pairwise_euclidean"),
    ("`pairwise_cosine`", "scikit-learn", "pairwise_cosine"),
    ("`pairwise_scores`", "SciPy or NumPy", "pairwise_scores"),
    ("`proj`, `binaryzation`", "python-ldl", ("proj", "binaryzation")),
    ("`svt`, `solvel21`, `soft_thresholding`", "python-ldl", ("svt", "solvel21", "soft_thr")),
    ("`summarize`, `compare`, `rank_models`", "NumPy, pandas or SciPy", "analysis by hand"),
    ("other calls and containers", "a line of NumPy", "by hand"),
    ("soft labels for 300 classes", "dlordinal", ("bino", "pois", "expo", "geom", "tria", "gene")),
]


def times(ratio):
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"


def target_text(result):
    return (
        "" if math.isnan(result.target) else f"{'≥' if result.at_least else '≤'} {result.target:g}"
    )


def line(result):
    verdict = f"{'MISS' * result.missed:4} {result.ratio:7.4g} ({target_text(result)})"
    return f"{verdict}  {result.claim} | {result.case} | {result.detail}"


def record(section, results, seed):
    """Replace one section's rows."""
    new = pd.DataFrame(
        {
            "section": section,
            "claim": result.claim,
            "case": result.case,
            "ratio": float(f"{result.ratio:.3g}"),
            "target": target_text(result),
            "missed": "missed" * result.missed,
            "times": result.detail,
            "seed": seed,
        }
        for result in results
    )
    others = [pd.read_csv(RESULTS).query("section != @section")] if RESULTS.exists() else []
    table = pd.concat([*others, new]).sort_values("section", kind="stable")
    table.to_csv(RESULTS, index=False)


def write_page():
    results, rows = pd.read_csv(RESULTS), []
    for job, peer, claims in JOBS:
        ratios = results.ratio[results.claim.str.startswith(claims)]
        low, high = times(ratios.min()), times(ratios.max())
        spread = f"{low} to {high}" * (low != high)
        rows.append(f"| {job} | {peer} | {times(ratios.median())} | {spread} |")
    cpu = llvmlite.binding.get_host_cpu_name()
    block = [
        "| job | instead of | times as fast | range |",
        "|---|---|--:|--:|",
        *rows,
        f"\nMeasured on {os.cpu_count()} cores ({cpu}), with "
        + ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        + ".",
    ]
    before, rest = PAGE.read_text().split("<!-- measured -->")
    after = rest[rest.index("<!-- end -->") :]
    PAGE.write_text("\n".join([f"{before}<!-- measured -->\n", *block, f"\n{after}"]))
