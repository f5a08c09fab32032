"""Sphinx settings. The metric catalogue and the API pages are written from the package itself."""

from pathlib import Path

import numldl
from numldl._kernels.graph.kinds import EPS
from numldl.scoring.definition import DIRECTION_WORDS, METRICS
from numldl.scoring.request.needs import nodes_of
from numldl.scoring.request.parse import request

project, release = "numldl", numldl.__version__
extensions = ["myst_nb", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build", "generated/*.inc"]
html_theme, html_title = "furo", "numldl"
html_show_copyright = False
nb_mime_priority_overrides = [("html", "text/html", None)]  # tables as plain text
autodoc_typehints = "none"
numpydoc_class_members_toctree = False
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
nb_execution_mode, nb_execution_timeout = "force", 300
nb_execution_raise_on_error = nb_execution_in_temp = nb_merge_streams = True

# The reference has the metrics by family, and everything else by these jobs.
JOBS = {
    "Score": "score Accumulator list_metrics skill_score",
    "Put intervals on scores, and compare models": "bootstrap summarize compare rank_models",
    "Look into a classifier": "confusion_matrix plot_confusion_matrix reliability plot_reliability "
    "fit_temperature",
    "Print and draw results": "results_table plot_scores plot_comparison plot_ranks",
    "Count votes": "count_votes noise_floor krippendorff_alpha",
    "Read ordinal heads and ensembles": "from_cumulative categorize",
    "Fit it into your own code": "fused scorer use_threads",
    "Find neighbours": "nearest pairwise_scores pairwise_euclidean pairwise_cosine",
    "Make soft labels": "soften soften_gaussian plot_soft_labels "
    + " ".join(name for name in numldl.__all__ if name.startswith("get_")),
    "Project and shrink": "proj binaryzation soft_thresholding solvel21 svt",
    "Get data": "load_dataset download_dataset make_ldl artificial plot_artificial",
    "Add noise": "gaussian_noise random_missing random_exchange emphasize",
    "Metrics that stand alone": "mu divisiveness_error",
}
FAMILIES = {}
for metric in sorted(METRICS.values(), key=lambda metric: (metric.hard, metric.family)):
    FAMILIES.setdefault(metric.family, []).append(metric)
assert sorted([*" ".join(JOBS.values()).split(), *METRICS]) == sorted(numldl.__all__)


def heading(text, rule):
    return f"{text}\n{rule * len(text)}\n"


def catalogue():
    for family, metrics in FAMILIES.items():
        yield heading(family.capitalize(), "-")
        for metric in metrics:
            facts = [
                f"range {metric.range_text}",
                DIRECTION_WORDS[metric.greater_is_better],
            ]
            facts += ["zeros are raised to ``eps``"] * (EPS in nodes_of(request(metric, {})))
            yield heading(metric.name, "~")
            yield metric.description + "\n"
            yield f":func:`~numldl.{metric.name}`: {'; '.join(facts)}. Source: {metric.source}.\n"


def api():
    sections = {title: names.split() for title, names in JOBS.items()}
    sections |= {f"Metrics: {key}": [m.name for m in metrics] for key, metrics in FAMILIES.items()}
    for title, names in sections.items():
        yield heading(title, "-")
        yield ".. autosummary::\n   :toctree:\n   :nosignatures:\n"
        yield from (f"   ~numldl.{name}" for name in names)
        yield ""


generated = Path(__file__).parent / "generated"
generated.mkdir(exist_ok=True)
(generated / "catalogue.inc").write_text("\n".join(catalogue()), encoding="utf-8")
(generated / "api.rst").write_text("\n".join([heading("API reference", "="), *api()]))
