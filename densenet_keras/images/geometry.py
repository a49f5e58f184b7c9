"""The one definition of turning, resizing and cropping.

The arithmetic takes Python integers and int64 tensors alike, so that
Pillow and the exported graph cannot drift apart.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from densenet_keras.spec import ImageSpec

JPEG_RATIOS = (1, 2, 4, 8)


class Turn(NamedTuple):
    """What sets a stored picture upright: first the swap of its axes, then the mirrorings."""

    swap_axes: Any
    flip_left_right: Any
    flip_top_bottom: Any


# By EXIF orientation.
TURNS = {
    1: Turn(False, False, False),
    2: Turn(False, True, False),
    3: Turn(False, True, True),
    4: Turn(False, False, True),
    5: Turn(True, False, False),
    6: Turn(True, True, False),
    7: Turn(True, True, True),
    8: Turn(True, False, True),
}


class Fit(NamedTuple):
    """The size that the upright picture is scaled to, and the corner of the input within that."""

    height: Any
    width: Any
    top: Any
    left: Any


class Box(NamedTuple):
    """In pixels, with fractions."""

    left: Any
    top: Any
    right: Any
    bottom: Any


def fit(height: Any, width: Any, spec: ImageSpec, maximum: Callable[..., Any] = max) -> Fit:
    """Place the network's input on an upright picture, rounding as timm and torchvision do."""
    if spec.crop is None:
        return Fit(spec.height, spec.width, 0, 0)
    least_height = math.floor(spec.height / spec.crop)
    least_width = math.floor(spec.width / spec.crop)
    scaled_height = maximum(least_width * height // width, least_height)
    scaled_width = maximum(least_height * width // height, least_width)
    top, left = _halve(scaled_height - spec.height), _halve(scaled_width - spec.width)
    return Fit(scaled_height, scaled_width, top, left)


def _halve(margin: Any) -> Any:
    """Half the margin, with a tie going to the even number."""
    return (margin + margin // 2 % 2) // 2


def seen_box(height: int, width: int, spec: ImageSpec) -> Box:
    """The part of an upright picture that the network sees."""
    return decoded_box(height, width, fit(height, width, spec), spec)


def decoded_box(
    height: Any, width: Any, placed: Fit, spec: ImageSpec, ratio: Any = 1, turn: Turn = TURNS[1]
) -> Box:
    """Where the input lies on the picture once it is decoded at 1 / `ratio` and turned."""

    def span(full: Any, scaled: Any, start: Any, length: int, is_flipped: Any) -> list[Any]:
        # The decoder pads the stored picture's far edge, which mirroring brings to the front.
        padding = is_flipped * (-full % ratio)
        return [(padding * scaled + at * full) / (scaled * ratio) for at in (start, start + length)]

    left, right = span(width, placed.width, placed.left, spec.width, turn.flip_left_right)
    top, bottom = span(height, placed.height, placed.top, spec.height, turn.flip_top_bottom)
    return Box(left, top, right, bottom)


def can_shrink(height: Any, width: Any, placed: Fit, ratio: int) -> Any:
    """Whether a JPEG may be decoded at 1 / `ratio` of its size, which is several times faster.

    The decoder's shrinking aliases, so a factor of 1.5 is left to the proper filter.
    """
    return (2 * height >= 3 * ratio * placed.height) & (2 * width >= 3 * ratio * placed.width)
