"""What is known about the networks without building them. Imports no TensorFlow."""

from densenet_keras.catalog.names import Architecture, parse_name
from densenet_keras.catalog.presets import Preset, list_models
from densenet_keras.catalog.published import PUBLISHED_WEIGHTS, default_weights

__all__ = [
    "PUBLISHED_WEIGHTS",
    "Architecture",
    "Preset",
    "default_weights",
    "list_models",
    "parse_name",
]
