"""From folders, tables, TensorFlow Datasets and arrays to one table of images and labels."""

from densenet_keras.data.dataset import Dataset
from densenet_keras.data.digits import write_digits
from densenet_keras.data.examples import Problem
from densenet_keras.data.loading import load_dataset
from densenet_keras.data.split import Split

__all__ = ["Dataset", "Problem", "Split", "load_dataset", "write_digits"]
