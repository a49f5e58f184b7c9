"""Read one image as a viewer shows it, with Pillow."""

import io

import numpy as np
from PIL import Image

from densenet_keras.images import colour, depth, geometry
from densenet_keras.images.opening import ImageSource, Opened, opened, upright_size
from densenet_keras.spec import ImageSpec

_RESAMPLING = {"bicubic": Image.Resampling.BICUBIC, "bilinear": Image.Resampling.BILINEAR}
_TRANSPOSES = (
    Image.Transpose.TRANSPOSE,
    Image.Transpose.FLIP_LEFT_RIGHT,
    Image.Transpose.FLIP_TOP_BOTTOM,
)


def read_pixels(
    source: ImageSource, spec: ImageSpec | None = None, *, white: int | None = None
) -> np.ndarray:
    """An image as upright uint8 RGB, at its own size or fitted to `spec`.

    `white` is the 16-bit sample that is shown as white. By default it is the spec's, or 65535.

    >>> read_pixels("leaf.heic", ImageSpec(224, 224)).shape
    (224, 224, 3)
    """
    with opened(source) as picture:
        white = white or (spec.white if spec else None)
        image = _fitted(picture, spec, white) if spec else _upright(picture, white)
        return np.array(image.convert("RGB"))


def preview(source: ImageSource, longest_side: int | None, white: int | None = None) -> Image.Image:
    """An image to look at: upright RGB in its own shape, scaled to `longest_side` if given."""
    if longest_side is None:
        return Image.fromarray(read_pixels(source, white=white))
    size = upright_size(source)
    height, width = (max(1, round(side * longest_side / max(size))) for side in size)
    return Image.fromarray(read_pixels(source, ImageSpec(height, width, white=white)))


def servable_bytes(source: ImageSource) -> bytes:
    """Bytes that an exported graph reads as `read_pixels` reads the source, whatever its spec.

    They are the file's own where that is so, and otherwise a PNG of its pixels and nothing else.
    """
    with opened(source) as picture:
        if picture.header:
            # The cheapest decoding that shows up a damaged file before it spoils a batch.
            picture.image.draft(None, (1, 1))
            picture.image.load()
            return picture.data
        if picture.is_deep:
            # Only the model knows its white level, so the samples keep their depth.
            samples, turn = depth.deep_samples(picture.image), picture.turn()
            samples = samples.swapaxes(0, 1) if turn.swap_axes else samples
            flipped_axes = np.flatnonzero([turn.flip_top_bottom, turn.flip_left_right])
            return depth.deep_png(np.flip(samples, tuple(flipped_axes)))
        encoded = io.BytesIO()
        # A new picture, so that no metadata gets it turned a second time.
        Image.fromarray(np.asarray(_upright(picture, None))).save(encoded, "PNG", compress_level=1)
        return encoded.getvalue()


def _upright(picture: Opened, white: int | None) -> Image.Image:
    """Decode, flatten to mode L or RGB, and turn."""
    image = picture.image
    if picture.is_deep:
        image = depth.shown(depth.deep_samples(image), white)
    image.load()
    image = colour.flatten(image)
    for is_needed, transpose in zip(picture.turn(), _TRANSPOSES, strict=True):
        if is_needed:
            image = image.transpose(transpose)
    return image


def _fitted(picture: Opened, spec: ImageSpec, white: int | None) -> Image.Image:
    """For a file that the graph accepts, each step is the one that the graph takes."""
    ratio = _shrink_in_decoder(picture, spec) if picture.header and picture.header.is_jpeg else 1
    image = _upright(picture, white)
    height, width = picture.upright_size()
    placed = geometry.fit(height, width, spec)
    box = geometry.decoded_box(height, width, placed, spec, ratio, picture.turn())
    # Across, then down. In one call Pillow would choose the order, which changes the rounding.
    resample, rows = _RESAMPLING[spec.interpolation], image.height
    narrow = image.resize((spec.width, rows), resample, (box.left, 0, box.right, rows))
    return narrow.resize((spec.width, spec.height), resample, (0, box.top, spec.width, box.bottom))


def _shrink_in_decoder(picture: Opened, spec: ImageSpec) -> int:
    """Have a JPEG decoded at 1 / ratio of its size, and return the ratio."""
    height, width = picture.upright_size()
    placed = geometry.fit(height, width, spec)
    allowed = (r for r in geometry.JPEG_RATIOS if geometry.can_shrink(height, width, placed, r))
    ratio = max(allowed, default=1)
    picture.image.draft(None, (picture.image.width // ratio, picture.image.height // ratio))
    return ratio
