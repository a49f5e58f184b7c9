"""Read a table of image files and their labels."""

from densenet_keras.data.tables.reading import read_table
from densenet_keras.data.tables.sheets import TABLE_SUFFIXES

__all__ = ["TABLE_SUFFIXES", "read_table"]
