"""Turning a model into a versioned SavedModel that stock TF Serving runs."""

from densenet_keras.exporting.saved_model import export

__all__ = ["export"]
