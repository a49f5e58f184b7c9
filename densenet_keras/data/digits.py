"""Real images that every installation has, for the demonstration and the notebooks."""

from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

_EVERY_NTH_IS_TEST = 5


def write_digits(folder: str | PathLike[str], count: int | None = None) -> Path:
    """Write scanned digits as class folders of 8 x 8 PNG files, under `train` and `test`.

    >>> data = load_dataset(write_digits("digits"))

    They are E. Alpaydin and C. Kaynak's 1,797, from scikit-learn; `count` takes the first few.
    """
    from sklearn.datasets import load_digits  # It takes a second, and few callers need it.

    digits = load_digits()
    for index, ink in enumerate(digits.images[:count]):
        split = "train" if index % _EVERY_NTH_IS_TEST else "test"
        file = Path(folder, split, str(digits.target[index]), f"{index}.png")
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 - ink * 255 / 16).astype(np.uint8)).save(file)
    return Path(folder)
