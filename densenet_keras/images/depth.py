"""Images with 16-bit samples, of which cameras and scanners often use only 10, 12 or 14."""

import struct
import sys
import zlib
from typing import Any

import numpy as np
from PIL import Image, ImageFile

FULL_RANGE = 65_535
# Pillow keeps only the high byte of deep colour. Told the other byte order, it keeps the low one.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_DEEP_COLOUR = {
    f"{channels};16{order}": f"{channels};16{other}"
    for channels in ("RGB", "RGBA", "RGBX")
    for order, other in _OTHER_ORDER.items()
}
_DEEP_GREY_WITH_ALPHA = "LA;16B"
_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def to_eight_bits(samples: Any, white: int | None) -> Any:
    """Scale 32-bit integers, in an array or a tensor. The caller clips them to 255."""
    return samples * 256 // ((white or FULL_RANGE) + 1)


def _stored_mode(image: Image.Image) -> str:
    """Pillow's name for the layout of a PNG's or TIFF's samples, until they are loaded."""
    if not (isinstance(image, ImageFile.ImageFile) and image.format in ("PNG", "TIFF")):
        return ""
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")


def is_deep(image: Image.Image) -> bool:
    return is_deep_grey(image) or _stored_mode(image) in (*_DEEP_COLOUR, _DEEP_GREY_WITH_ALPHA)


def deep_samples(image: Image.Image) -> np.ndarray:
    """uint16 `[H, W, C]` of a deep image. With 2 or 4 channels, the last is alpha.

    Deep colour must not have been loaded yet.
    """
    if is_deep_grey(image):
        samples = np.asarray(image).astype(np.uint16)[..., None]
    elif _stored_mode(image) == _DEEP_GREY_WITH_ALPHA:
        samples = _decoded_as("RGBA", image).view(">u2").astype(np.uint16)
    else:
        low = _decoded_as(_DEEP_COLOUR[_stored_mode(image)], image)
        samples = np.left_shift(np.asarray(image), 8, dtype=np.uint16)
        samples |= low
    if "transparency" not in image.info:
        return samples
    is_opaque = (samples != image.info["transparency"]).any(axis=-1, keepdims=True)
    return np.concatenate([samples, is_opaque * np.uint16(FULL_RANGE)], axis=-1)


def _decoded_as(mode: str, image: Any) -> np.ndarray:
    """Decode the image's file once more, as if its samples were laid out as `mode`."""
    twin: Any = Image.open(image.fp, formats=[image.format])
    twin.tile = [
        tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
        for tile in twin.tile
    ]
    return np.asarray(twin)


def colour_channels(samples: np.ndarray) -> np.ndarray:
    return samples[..., : 1 if samples.shape[-1] < 3 else 3]


def shown(samples: np.ndarray, white: int | None) -> Image.Image:
    """Deep samples as an 8-bit picture. Alpha always spans the full range."""
    colours, pixels = colour_channels(samples).shape[-1], np.empty(samples.shape, np.uint8)
    for channel in range(channels := samples.shape[-1]):
        levels = to_eight_bits(np.arange(FULL_RANGE + 1), white if channel < colours else None)
        pixels[..., channel] = levels.clip(max=255).astype(np.uint8)[samples[..., channel]]
    return Image.fromarray(pixels[..., 0] if channels == 1 else pixels)


def deep_png(samples: np.ndarray) -> bytes:
    """A 16-bit PNG file, which Pillow writes only for plain grey."""
    height, width, channels = samples.shape
    rows = np.ascontiguousarray(samples, ">u2").reshape(height, -1).view(np.uint8)
    unfiltered = np.pad(rows, ((0, 0), (1, 0)))
    chunks = {
        b"IHDR": struct.pack(">IIBBxxx", width, height, 16, _PNG_COLOUR_TYPES[channels]),
        b"IDAT": zlib.compress(unfiltered.tobytes(), 1),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)
        for name, content in chunks.items()
    )
