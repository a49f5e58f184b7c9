"""From folders, tables, TensorFlow Datasets and arrays to checked splits of labelled images."""

from densenet_keras.data.dataset import Dataset, Splits
from densenet_keras.data.decoding import Workers
from densenet_keras.data.digits import write_digits
from densenet_keras.data.examples import Problem
from densenet_keras.data.loading import load_dataset
from densenet_keras.data.seen import Seen
from densenet_keras.data.split import Split
from densenet_keras.data.unlearned import Unlearned

__all__ = [
    "Dataset",
    "Problem",
    "Seen",
    "Split",
    "Splits",
    "Unlearned",
    "Workers",
    "load_dataset",
    "write_digits",
]
