"""Label distributions: make ordinal soft labels, and score predictions against true ones."""

from .analysis.bootstrap import bootstrap as bootstrap
from .analysis.calibration import fit_temperature as fit_temperature
from .analysis.calibration import reliability as reliability
from .analysis.intervals import compare as compare
from .analysis.intervals import summarize as summarize
from .analysis.noise import noise_floor as noise_floor
from .analysis.ranks import rank_models as rank_models
from .analysis.skill import skill_score as skill_score
from .analysis.tables import results_table as results_table
from .analysis.votes import count_votes as count_votes
from .datasets.noise import emphasize as emphasize
from .datasets.noise import gaussian_noise as gaussian_noise
from .datasets.noise import random_exchange as random_exchange
from .datasets.noise import random_missing as random_missing
from .datasets.published import download_dataset as download_dataset
from .datasets.published import load_dataset as load_dataset
from .datasets.synthetic import artificial as artificial
from .datasets.synthetic import make_ldl as make_ldl
from .metrics.calibration import calibration_error as calibration_error
from .metrics.count import n_rows as n_rows
from .metrics.distances import brier as brier
from .metrics.distances import canberra as canberra
from .metrics.distances import chebyshev as chebyshev
from .metrics.distances import clark as clark
from .metrics.distances import cosine as cosine
from .metrics.distances import euclidean as euclidean
from .metrics.distances import fidelity as fidelity
from .metrics.distances import hellinger as hellinger
from .metrics.distances import intersection as intersection
from .metrics.distances import sorensen as sorensen
from .metrics.distances import squared_chi2 as squared_chi2
from .metrics.distances import total_variation as total_variation
from .metrics.distances import wave_hedges as wave_hedges
from .metrics.hard_labels import accuracy as accuracy
from .metrics.hard_labels import accuracy_off as accuracy_off
from .metrics.hard_labels import accuracy_off1 as accuracy_off1
from .metrics.hard_labels import amae as amae
from .metrics.hard_labels import confusion_matrix as confusion_matrix
from .metrics.hard_labels import f1_score as f1_score
from .metrics.hard_labels import gmes as gmes
from .metrics.hard_labels import label_mae as label_mae
from .metrics.hard_labels import mes as mes
from .metrics.hard_labels import minimum_sensitivity as minimum_sensitivity
from .metrics.hard_labels import mmae as mmae
from .metrics.hard_labels import precision as precision
from .metrics.hard_labels import quadratic_weighted_kappa as quadratic_weighted_kappa
from .metrics.hard_labels import sensitivity as sensitivity
from .metrics.hard_labels import specificity as specificity
from .metrics.hard_labels import youden_index as youden_index
from .metrics.information import cross_entropy as cross_entropy
from .metrics.information import entropy_error as entropy_error
from .metrics.information import js_distance as js_distance
from .metrics.information import js_divergence as js_divergence
from .metrics.information import kl_divergence as kl_divergence
from .metrics.information import perplexity as perplexity
from .metrics.normalised import nu1 as nu1
from .metrics.normalised import nu2 as nu2
from .metrics.normalised import nu3 as nu3
from .metrics.ordinal import mean_absolute_error as mean_absolute_error
from .metrics.ordinal import mean_squared_error as mean_squared_error
from .metrics.ordinal import ranked_probability_score as ranked_probability_score
from .metrics.ordinal import wasserstein as wasserstein
from .metrics.ranks import dpa as dpa
from .metrics.ranks import error_probability as error_probability
from .metrics.ranks import kendall as kendall
from .metrics.ranks import kendall_b as kendall_b
from .metrics.ranks import match_m as match_m
from .metrics.ranks import max_roc_auc as max_roc_auc
from .metrics.ranks import sort_loss as sort_loss
from .metrics.ranks import spearman as spearman
from .metrics.ranks import top_k as top_k
from .metrics.ranks import zero_one_loss as zero_one_loss
from .metrics.sets import hamming as hamming
from .metrics.sets import jaccard as jaccard
from .metrics.sets import subset_accuracy as subset_accuracy
from .metrics.standalone import divisiveness_error as divisiveness_error
from .metrics.standalone import mu as mu
from .pairwise.matrices import pairwise_cosine as pairwise_cosine
from .pairwise.matrices import pairwise_euclidean as pairwise_euclidean
from .pairwise.matrices import pairwise_scores as pairwise_scores
from .pairwise.neighbours import nearest as nearest
from .plot.calibration import plot_reliability as plot_reliability
from .plot.distributions import plot_artificial as plot_artificial
from .plot.distributions import plot_soft_labels as plot_soft_labels
from .plot.evaluation import plot_comparison as plot_comparison
from .plot.evaluation import plot_scores as plot_scores
from .plot.ranks import plot_ranks as plot_ranks
from .proximal import soft_thresholding as soft_thresholding
from .proximal import solvel21 as solvel21
from .proximal import svt as svt
from .scoring.accumulator import Accumulator as Accumulator
from .scoring.definition import list_metrics as list_metrics
from .scoring.fused import fused as fused
from .scoring.score import score as score
from .scoring.scorer import scorer as scorer
from .simplex import binaryzation as binaryzation
from .simplex import proj as proj
from .soft_labelling.distributions import get_beta_soft_labels as get_beta_soft_labels
from .soft_labelling.distributions import get_binomial_soft_labels as get_binomial_soft_labels
from .soft_labelling.distributions import get_exponential_soft_labels as get_exponential_soft_labels
from .soft_labelling.distributions import get_geometric_soft_labels as get_geometric_soft_labels
from .soft_labelling.distributions import get_poisson_soft_labels as get_poisson_soft_labels
from .soft_labelling.targets import soften as soften
from .soft_labelling.targets import soften_gaussian as soften_gaussian
from .soft_labelling.triangular import (
    get_general_triangular_params as get_general_triangular_params,
)
from .soft_labelling.triangular import (
    get_general_triangular_soft_labels as get_general_triangular_soft_labels,
)
from .soft_labelling.triangular import get_triangular_soft_labels as get_triangular_soft_labels
from .threads import use_threads as use_threads

__version__ = "0.2.0"
__all__ = sorted(name for name, x in dict(globals()).items() if callable(x))
