"""Label distributions: make ordinal soft labels, and score predictions against true ones."""

from .analysis.bootstrap import bootstrap
from .analysis.intervals import compare, summarize
from .analysis.ranks import rank_models
from .analysis.tables import results_table
from .analysis.votes import count_votes, noise_floor
from .datasets.noise import emphasize, gaussian_noise, random_exchange, random_missing
from .datasets.published import download_dataset, load_dataset
from .datasets.synthetic import artificial, make_ldl
from .metrics.accumulator import Accumulator
from .metrics.calibration import calibration_error, reliability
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
from .metrics.divisiveness import divisiveness_error
from .metrics.fused import fused
from .metrics.hard_labels import (
    accuracy,
    accuracy_off,
    accuracy_off1,
    amae,
    confusion_matrix,
    f1_score,
    gmes,
    label_mae,
    mes,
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
    perplexity,
)
from .metrics.normalised import mu, nu1, nu2, nu3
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
    sort_loss,
    spearman,
    top_k,
    zero_one_loss,
)
from .metrics.scorer import scorer
from .metrics.scoring import score
from .metrics.sets import hamming, jaccard, subset_accuracy
from .metrics.skill import skill_score
from .metrics.temperature import fit_temperature
from .pairwise.matrices import pairwise_cosine, pairwise_euclidean, pairwise_scores
from .pairwise.neighbours import nearest
from .plot.calibration import plot_reliability
from .plot.distributions import plot_artificial, plot_soft_labels
from .plot.evaluation import plot_comparison, plot_scores
from .plot.ranks import plot_ranks
from .proximal import soft_thresholding, solvel21, svt
from .simplex import binaryzation, proj
from .soft_labelling.distributions import (
    get_beta_soft_labels,
    get_binomial_soft_labels,
    get_exponential_soft_labels,
    get_geometric_soft_labels,
    get_poisson_soft_labels,
)
from .soft_labelling.targets import soften, soften_gaussian
from .soft_labelling.triangular import (
    get_general_triangular_params,
    get_general_triangular_soft_labels,
    get_triangular_soft_labels,
)
from .threads import use_threads

__version__ = "0.2.0"

__all__ = [
    "Accumulator",
    "accuracy",
    "accuracy_off",
    "accuracy_off1",
    "amae",
    "artificial",
    "binaryzation",
    "bootstrap",
    "brier",
    "calibration_error",
    "canberra",
    "chebyshev",
    "clark",
    "compare",
    "confusion_matrix",
    "cosine",
    "count_votes",
    "cross_entropy",
    "divisiveness_error",
    "download_dataset",
    "dpa",
    "emphasize",
    "entropy_error",
    "error_probability",
    "euclidean",
    "f1_score",
    "fidelity",
    "fit_temperature",
    "fused",
    "gaussian_noise",
    "get_beta_soft_labels",
    "get_binomial_soft_labels",
    "get_exponential_soft_labels",
    "get_general_triangular_params",
    "get_general_triangular_soft_labels",
    "get_geometric_soft_labels",
    "get_poisson_soft_labels",
    "get_triangular_soft_labels",
    "gmes",
    "hamming",
    "hellinger",
    "intersection",
    "jaccard",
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
    "mes",
    "minimum_sensitivity",
    "mmae",
    "mu",
    "nearest",
    "noise_floor",
    "nu1",
    "nu2",
    "nu3",
    "pairwise_cosine",
    "pairwise_euclidean",
    "pairwise_scores",
    "perplexity",
    "plot_artificial",
    "plot_comparison",
    "plot_ranks",
    "plot_reliability",
    "plot_scores",
    "plot_soft_labels",
    "precision",
    "proj",
    "quadratic_weighted_kappa",
    "random_exchange",
    "random_missing",
    "rank_models",
    "ranked_probability_score",
    "reliability",
    "results_table",
    "score",
    "scorer",
    "sensitivity",
    "skill_score",
    "soft_thresholding",
    "soften",
    "soften_gaussian",
    "solvel21",
    "sorensen",
    "sort_loss",
    "spearman",
    "specificity",
    "squared_chi2",
    "subset_accuracy",
    "summarize",
    "svt",
    "top_k",
    "total_variation",
    "use_threads",
    "wasserstein",
    "wave_hedges",
    "youden_index",
    "zero_one_loss",
]
