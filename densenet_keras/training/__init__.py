"""Training: recipes, the one step, devices, checkpoints and the run folder."""

from densenet_keras.training.devices import get_strategy
from densenet_keras.training.fine_tuning import Run, fine_tune

__all__ = ["Run", "fine_tune", "get_strategy"]
