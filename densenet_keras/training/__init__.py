"""Training. Start at `fine_tuning.py`, which hands the work to `trainer.py`."""

from densenet_keras.training.devices import get_strategy
from densenet_keras.training.fine_tuning import fine_tune, retrain
from densenet_keras.training.results import Run

__all__ = ["Run", "fine_tune", "get_strategy", "retrain"]
