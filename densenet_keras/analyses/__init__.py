"""The papers' analyses, as arrays. `densenet_keras.figures` draws them."""

from densenet_keras.analyses.experiments import degradation, error_against_cost, published_errors
from densenet_keras.analyses.inspection import connectivity, feature_reuse, gradient_sizes
from densenet_keras.analyses.observations import reuse_observations

__all__ = [
    "connectivity",
    "degradation",
    "error_against_cost",
    "feature_reuse",
    "gradient_sizes",
    "published_errors",
    "reuse_observations",
]
