"""The papers' analyses, as arrays. `densenet_keras.figures` draws them."""

from densenet_keras.analyses.inspection import connectivity, feature_reuse, gradient_sizes
from densenet_keras.analyses.observations import reuse_observations

__all__ = ["connectivity", "feature_reuse", "gradient_sizes", "reuse_observations"]
