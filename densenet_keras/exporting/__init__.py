"""Turning a model into a versioned export, and into the faster forms that one can hold."""

from densenet_keras.exporting.cascades import adaptive
from densenet_keras.exporting.export_model import export

__all__ = ["adaptive", "export"]
