"""Sphinx settings. The metric catalogue and the API pages are written from the package itself."""

from itertools import groupby
from pathlib import Path

import numldl
from numldl._kernels.rowwise.program import traits
from numldl.metrics.registry import METRICS
from numldl.metrics.selection import parse, select

project, release = "numldl", numldl.__version__
extensions = ["myst_nb", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build", "generated/*.inc"]
html_theme, html_title = "furo", "numldl"
html_show_copyright = False
nb_mime_priority_overrides = [("html", "text/html", None)]  # tables as plain text
autodoc_typehints = "none"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
nb_execution_mode, nb_execution_timeout = "force", 300
nb_execution_raise_on_error = nb_execution_in_temp = nb_merge_streams = True

API_SECTIONS = {
    "metrics": "Scoring",
    "analysis": "Analysis",
    "soft_labelling": "Soft labels",
    "pairwise": "Pairwise",
    "simplex": "The simplex",
    "proximal": "Proximal operators",
    "datasets": "Data",
    "plot": "Pictures",
}


def heading(text, rule):
    return f"{text}\n{rule * len(text)}\n"


def catalogue():
    families = list(dict.fromkeys(metric.family for metric in METRICS.values()))
    families.sort(key=lambda family: family == "hard label")
    ordered = sorted(METRICS.values(), key=lambda metric: families.index(metric.family))
    for family, metrics in groupby(ordered, lambda metric: metric.family):
        yield heading(family.capitalize(), "-")
        for metric in metrics:
            facts = [
                f"range {metric.range}",
                f"{'higher' if metric.greater_is_better else 'lower'} is better",
            ]
            if not metric.counts_labels:
                floors = traits(select(parse(metric.name), 4).columns[0].formula).floors
                facts.append("zeros are raised to ``eps``" if floors else "zeros stay zeros")
            yield heading(metric.name, "~")
            yield metric.description + "\n"
            yield f":func:`~numldl.{metric.name}`: {'; '.join(facts)}. Source: {metric.source}.\n"


def api():
    for package, title in API_SECTIONS.items():
        yield heading(title, "-")
        yield ".. autosummary::\n   :toctree:\n   :nosignatures:\n"
        for name in sorted(numldl.__all__, key=lambda name: name in METRICS):
            if getattr(numldl, name).__module__.split(".")[1] == package:
                yield f"   ~numldl.{name}"
        yield ""


generated = Path(__file__).parent / "generated"
generated.mkdir(exist_ok=True)
(generated / "catalogue.inc").write_text("\n".join(catalogue()), encoding="utf-8")
(generated / "api.rst").write_text("\n".join([heading("API reference", "="), *api()]))
