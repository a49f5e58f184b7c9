"""Matplotlib figures of the analyses. Each is returned: save it, or end a notebook cell with it."""

from importlib.util import find_spec

from densenet_keras.errors import InputError

if not find_spec("matplotlib"):
    raise InputError("Figures need Matplotlib. Install it: pip install 'densenet-keras[figures]'")

from densenet_keras.figures.blocks import connectivity, feature_reuse
from densenet_keras.figures.costs import accuracy_against_cost, error_against_cost
from densenet_keras.figures.curves import degradation, gradient_sizes, learning_curves
from densenet_keras.figures.pictures import gallery

__all__ = [
    "accuracy_against_cost",
    "connectivity",
    "degradation",
    "error_against_cost",
    "feature_reuse",
    "gallery",
    "gradient_sizes",
    "learning_curves",
]
