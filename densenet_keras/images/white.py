"""Find how much of the 16-bit range a set of images uses."""

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

import numpy as np

from densenet_keras.errors import ImageError
from densenet_keras.images import depth
from densenet_keras.images.opening import ImageSource, is_deep, opened
from densenet_keras.prefetching import prefetched

_MOST_OPENED = 1000
_MOST_DECODED = 100
# A few hot pixels, or a stray file from another camera, must not darken all the others.
_SHARE_OF_SAMPLES = 0.9999
_SHARE_OF_IMAGES = 0.95

type LazySource = ImageSource | Callable[[], ImageSource]


def white_level(sources: Iterable[LazySource]) -> int | None:
    """The value for `ImageSpec.white`: 4095 for 12-bit values in 16-bit files, and so on.

    None if no image has 16-bit samples, or if they use the full range. A fixed random sample of
    the images is read, so a source may be a function that fetches it. Unreadable ones are skipped.
    """
    listed = list(sources)
    sample = random.Random(0).sample(listed, min(len(listed), _MOST_OPENED))
    peaks = (peak for peak in prefetched(_peak, sample) if peak is not None)
    found = list(islice(peaks, _MOST_DECODED))
    if not found:
        return None
    bits = int(np.quantile(found, _SHARE_OF_IMAGES, method="higher")).bit_length()
    white = 2 ** max(bits, 8) - 1
    return None if white == depth.FULL_RANGE else white


def _peak(source: LazySource) -> int | None:
    with suppress(ImageError):
        source = source() if callable(source) else source
        if is_deep(source):
            with opened(source) as picture:
                colours = depth.colour_channels(depth.deep_samples(picture.image))
            return int(np.quantile(colours, _SHARE_OF_SAMPLES, method="higher"))
    return None
