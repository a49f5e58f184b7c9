"""What a run folder records, and how it is written. Imports no TensorFlow."""

from densenet_keras.runs.record import RunRecord, dataset_for

__all__ = ["RunRecord", "dataset_for"]
