"""Read one image as a viewer shows it, with Pillow."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from densenet_keras.errors import ImageError
from densenet_keras.images import colour, geometry
from densenet_keras.images.header import Header, read_header
from densenet_keras.images.limits import TOO_LARGE, is_too_large
from densenet_keras.spec import ImageSpec

ImageSource = str | os.PathLike | bytes | np.ndarray | Image.Image

# Pillow's other formats are not photos, and some of them start outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "HEIF", "WEBP", "TIFF", "AVIF", "JPEG2000", "QOI")
_GRAPH_FORMATS = ("JPEG", "MPO", "PNG", "GIF", "BMP", "WEBP")
_RESAMPLING = {"bicubic": Image.Resampling.BICUBIC, "bilinear": Image.Resampling.BILINEAR}
_TRANSPOSES = (
    Image.Transpose.TRANSPOSE,
    Image.Transpose.FLIP_LEFT_RIGHT,
    Image.Transpose.FLIP_TOP_BOTTOM,
)

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels, which real cameras exceed; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_pixels(source: ImageSource, spec: ImageSpec | None = None) -> np.ndarray:
    """An image as upright uint8 RGB, at its own size or fitted to `spec`.

    >>> read_pixels("leaf.heic", ImageSpec(224, 224)).shape
    (224, 224, 3)
    """
    with _explained():
        return np.array(_decode(source, spec).convert("RGB"))


def servable_bytes(source: ImageSource) -> bytes:
    """Bytes that an exported graph reads as `read_pixels` reads the source.

    They are the file's own where that is so, and otherwise a PNG of its pixels.
    """
    with _explained():
        if isinstance(source, str | os.PathLike | bytes):
            with _open(source) as image:
                data, header = _bytes_for_graph(source, image)
                if header:
                    # The cheapest decoding that shows up a damaged file before it spoils a batch.
                    image.draft(None, (1, 1))
                    image.load()
                    return data
        encoded = io.BytesIO()
        # A new picture, so that no metadata gets it turned a second time.
        Image.fromarray(np.asarray(_decode(source, None))).save(encoded, "PNG", compress_level=1)
        return encoded.getvalue()


def is_image_file(path: str | os.PathLike) -> bool:
    """Whether a file begins as an image does, whatever its name."""
    with suppress(OSError, ValueError), Image.open(path, formats=_FORMATS):
        return True
    return False


def _decode(source: ImageSource, spec: ImageSpec | None) -> Image.Image:
    if isinstance(source, np.ndarray):
        source = colour.from_array(source)
    if isinstance(source, Image.Image):
        _require_allowed_size(source)
        return _show(source, None, spec)
    with _open(source) as image:
        return _show(image, _bytes_for_graph(source, image)[1], spec)


@contextmanager
def _open(source: str | os.PathLike | bytes) -> Iterator[Image.Image]:
    if not isinstance(source, str | os.PathLike | bytes):
        raise ImageError(
            f"A {type(source).__name__} is not an image. Pass a path, the bytes of a file, a "
            "NumPy array or a Pillow image."
        )
    with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
        if not file.read(1):
            raise ImageError("The file is empty. Copy or download it again.")
        image = Image.open(file, formats=_FORMATS)
        _require_allowed_size(image)
        if image.format == "PNG" and image.tile:
            colour.rescale_colour_key(image, str(image.tile[0].args))
        yield image


def _require_allowed_size(image: Image.Image) -> None:
    if is_too_large(image.height, image.width):
        raise ImageError(f"{TOO_LARGE} It is {image.width:,} x {image.height:,}.")


def _bytes_for_graph(
    source: str | os.PathLike | bytes, image: Image.Image
) -> tuple[bytes, Header | None]:
    """The file's bytes and header, with no header if the graph would refuse it."""
    if image.format not in _GRAPH_FORMATS:
        return b"", None
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    header = read_header(data)
    return data, None if header.refusal else header


def _show(image: Image.Image, header: Header | None, spec: ImageSpec | None) -> Image.Image:
    """Decode, flatten, turn and fit. With a header, each step is the one that the graph takes."""
    turn = geometry.TURNS[header.orientation if header else _load_orientation(image)]
    height, width = image.size if turn.swap_axes else image.size[::-1]
    placed = geometry.fit(height, width, spec) if spec else None
    ratio = 1
    if placed and header and header.is_jpeg:
        allowed = (r for r in geometry.JPEG_RATIOS if geometry.can_shrink(height, width, placed, r))
        ratio = max(allowed, default=1)
        image.draft(None, (image.width // ratio, image.height // ratio))
    image.load()
    image = colour.flatten(image)
    for is_needed, transpose in zip(turn, _TRANSPOSES, strict=True):
        if is_needed:
            image = image.transpose(transpose)
    if spec is None or placed is None:
        return image
    box = geometry.decoded_box(height, width, placed, spec, ratio, turn)
    # Across, then down. In one call Pillow would choose the order, which changes the rounding.
    resample, rows = _RESAMPLING[spec.interpolation], image.height
    narrow = image.resize((spec.width, rows), resample, (box.left, 0, box.right, rows))
    return narrow.resize((spec.width, spec.height), resample, (0, box.top, spec.width, box.bottom))


def _load_orientation(image: Image.Image) -> int:
    # Loading comes first, since Pillow turns a TIFF as it loads and then drops the tag.
    image.load()
    # A viewer shows the picture even when its metadata is broken.
    with suppress(Exception):
        stated = image.getexif().get(ExifTags.Base.Orientation)
        if stated in geometry.TURNS:
            return int(stated)
    return 1


@contextmanager
def _explained() -> Iterator[None]:
    """Turn whatever the file system or a decoder raises into an `ImageError`."""
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise ImageError("The file does not exist. Check its path.") from error
    except Image.DecompressionBombError as error:
        raise ImageError(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise ImageError(
            "The file is not an image in a known format, or its header is damaged. Save it as "
            "JPEG, PNG, WebP, TIFF, HEIF, AVIF, GIF or BMP."
        ) from error
    except Exception as error:  # Decoders raise many types, from SyntaxError to struct.error.
        if isinstance(error, OSError) and error.filename:
            raise ImageError(
                f"The file cannot be opened ({error.strerror}). Check its path and permissions."
            ) from error
        raise ImageError(
            f"The image is truncated or damaged: {str(error).strip().rstrip('.')}. Copy or save "
            "it again."
        ) from error
