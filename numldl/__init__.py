"""Label distributions: make ordinal soft labels, and score predictions against true ones."""

from .analysis.intervals import compare, summarize
from .analysis.ranks import rank_models
from .datasets.noise import emphasize, random_missing
from .datasets.published import download_dataset, load_dataset
from .datasets.synthetic import artificial, make_ldl
from .metrics.accumulator import Accumulator
from .metrics.definition import list_metrics
from .metrics.distances import (
    brier,
    canberra,
    chebyshev,
    clark,
    cosine,
    euclidean,
    fidelity,
    hellinger,
    intersection,
    sorensen,
    squared_chi2,
    total_variation,
    wave_hedges,
)
from .metrics.fused import fused
from .metrics.hard_labels import (
    accuracy,
    accuracy_off,
    accuracy_off1,
    amae,
    confusion_matrix,
    f1_score,
    label_mae,
    minimum_sensitivity,
    mmae,
    precision,
    quadratic_weighted_kappa,
    sensitivity,
    specificity,
    youden_index,
)
from .metrics.information import (
    cross_entropy,
    entropy_error,
    js_distance,
    js_divergence,
    kl_divergence,
)
from .metrics.ordinal import (
    mean_absolute_error,
    mean_squared_error,
    ranked_probability_score,
    wasserstein,
)
from .metrics.ranks import (
    dpa,
    error_probability,
    kendall,
    kendall_b,
    match_m,
    max_roc_auc,
    spearman,
    top_k,
    zero_one_loss,
)
from .metrics.scoring import score
from .pairwise.matrices import pairwise_cosine, pairwise_euclidean, pairwise_scores
from .pairwise.neighbours import nearest
from .plot.distributions import plot_artificial, plot_soft_labels
from .plot.evaluation import plot_comparison, plot_ranks, plot_scores
from .proximal import soft_thresholding, solvel21, svt
from .simplex import binaryzation, proj
from .soft_labelling.distributions import (
    get_beta_soft_labels,
    get_binomial_soft_labels,
    get_exponential_soft_labels,
    get_geometric_soft_labels,
    get_poisson_soft_labels,
)
from .soft_labelling.targets import soften
from .soft_labelling.triangular import (
    get_general_triangular_params,
    get_general_triangular_soft_labels,
    get_triangular_soft_labels,
)

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "accuracy",
    "accuracy_off",
    "accuracy_off1",
    "amae",
    "artificial",
    "binaryzation",
    "brier",
    "canberra",
    "chebyshev",
    "clark",
    "compare",
    "confusion_matrix",
    "cosine",
    "cross_entropy",
    "download_dataset",
    "dpa",
    "emphasize",
    "entropy_error",
    "error_probability",
    "euclidean",
    "f1_score",
    "fidelity",
    "fused",
    "get_beta_soft_labels",
    "get_binomial_soft_labels",
    "get_exponential_soft_labels",
    "get_general_triangular_params",
    "get_general_triangular_soft_labels",
    "get_geometric_soft_labels",
    "get_poisson_soft_labels",
    "get_triangular_soft_labels",
    "hellinger",
    "intersection",
    "js_distance",
    "js_divergence",
    "kendall",
    "kendall_b",
    "kl_divergence",
    "label_mae",
    "list_metrics",
    "load_dataset",
    "make_ldl",
    "match_m",
    "max_roc_auc",
    "mean_absolute_error",
    "mean_squared_error",
    "minimum_sensitivity",
    "mmae",
    "nearest",
    "pairwise_cosine",
    "pairwise_euclidean",
    "pairwise_scores",
    "plot_artificial",
    "plot_comparison",
    "plot_ranks",
    "plot_scores",
    "plot_soft_labels",
    "precision",
    "proj",
    "quadratic_weighted_kappa",
    "random_missing",
    "rank_models",
    "ranked_probability_score",
    "score",
    "sensitivity",
    "soft_thresholding",
    "soften",
    "solvel21",
    "sorensen",
    "spearman",
    "specificity",
    "squared_chi2",
    "summarize",
    "svt",
    "top_k",
    "total_variation",
    "wasserstein",
    "wave_hedges",
    "youden_index",
    "zero_one_loss",
]
