"""Scoring a model on labelled images, and making its scores mean something."""

from densenet_keras.evaluation.comparison import Comparison, compare
from densenet_keras.evaluation.metrics import Evaluation
from densenet_keras.evaluation.scoring import evaluate

__all__ = ["Comparison", "Evaluation", "compare", "evaluate"]
