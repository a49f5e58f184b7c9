"""Bring every Pillow mode and every kind of array to 8-bit grey or RGB."""

import numpy as np
from PIL import Image

from densenet_keras.errors import ImageError

# Transparent parts are shown on white, as in a browser.
BACKGROUND = 255
# ImageNet's normalisation puts white at 2.64, and no real picture is darker than this throughout.
_NORMALISED_BELOW = 3


def flatten(image: Image.Image) -> Image.Image:
    """The picture in mode L or RGB. Grey stays grey, since it resizes three times faster.

    16-bit samples are for `depth.shown`.
    """
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(stretched(np.asarray(image)))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", layer.size, (BACKGROUND,) * 3)
        image.paste(layer, mask=layer)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def stretched(values: np.ndarray) -> np.ndarray:
    """Grey values with no agreed range as bytes, from lowest to highest, as viewers show them."""
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= values.min()
    values *= 255 / (values.max() or 1)
    return values.round(out=values).astype(np.uint8)


def from_array(array: np.ndarray) -> Image.Image:
    """A picture from grey, RGB or RGBA values in 0-255."""
    if array.ndim == 3 and array.shape[-1] == 1:
        array = array[..., 0]
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in (3, 4))):
        raise ImageError(
            f"An array of shape {array.shape} is not an image. Pass (height, width) or "
            "(height, width, channels), with 1, 3 or 4 channels, and a batch as "
            "(images, height, width, channels)."
        )
    if array.dtype.kind not in "buif":
        raise ImageError(f"An array of {array.dtype} is not an image. Pass numbers in 0-255.")
    if array.dtype not in (np.uint8, np.bool_):
        _require_byte_range(array)
        array = array.round().astype(np.uint8)
    return Image.fromarray(array)


def _require_byte_range(array: np.ndarray) -> None:
    low, high = float(array.min()), float(array.max())
    looks_normalised = array.dtype.kind == "f" and 0 < high < _NORMALISED_BELOW
    if looks_normalised or not -0.5 < low <= high < 255.5:
        raise ImageError(
            f"The pixel values run from {low:.3g} to {high:.3g}, but the model takes 0-255 and "
            "normalises by itself. Pass the original pixels, without preprocess_input or "
            "dividing by 255."
        )
