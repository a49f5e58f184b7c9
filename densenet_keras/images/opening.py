"""Open an image file without decoding it, and explain whatever goes wrong with one."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from densenet_keras.errors import ImageError
from densenet_keras.images import colour, depth, dicom, geometry
from densenet_keras.images.header import JPEG_SCAN_START, Header, read_header
from densenet_keras.images.limits import MAX_SCANS, TOO_LARGE, TOO_MANY_SCANS, require_allowed_size

type ImageSource = str | os.PathLike | bytes | np.ndarray | Image.Image

# Pillow's other formats are not photos, and some of them start outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "HEIF", "WEBP", "TIFF", "AVIF", "JPEG2000", "QOI")
_GRAPH_FORMATS = ("JPEG", "MPO", "PNG", "GIF", "BMP", "WEBP")

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels, which real cameras exceed; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Opened(NamedTuple):
    """An image within the limits. It has `header` and `data` if the graph accepts its file."""

    image: Image.Image
    is_deep: bool = False
    header: Header | None = None
    data: bytes = b""

    def turn(self) -> geometry.Turn:
        """What sets the decoded pixels upright."""
        if self.header:
            return geometry.TURNS[self.header.orientation]
        # Pillow turns a TIFF by itself. A viewer shows a picture even if its metadata is broken.
        if self.image.format != "TIFF":
            with suppress(Exception):
                return geometry.TURNS[self.image.getexif()[ExifTags.Base.Orientation]]
        return geometry.TURNS[1]

    def upright_size(self) -> tuple[int, int]:
        # Pillow's own size follows a JPEG that the decoder shrinks.
        height, width = self.header[:2] if self.header else self.image.size[::-1]
        return (width, height) if self.turn().swap_axes else (height, width)


@contextmanager
def opened(source: ImageSource) -> Iterator[Opened]:
    """Whatever fails inside the block, decoding included, is raised as an `ImageError`."""
    with _explained():
        if isinstance(source, np.ndarray):
            source = colour.from_array(source)
        if isinstance(source, Image.Image):
            require_allowed_size(source.height, source.width)
            source.load()
            yield Opened(source, depth.is_deep_grey(source))
            return
        with _file_of(source) as file:
            yield Opened(dicom.picture_in(file)) if dicom.is_dicom(file) else _with_pillow(file)


def upright_size(source: ImageSource) -> tuple[int, int]:
    """The height and width of an image as a viewer shows it. A file's pixels are not decoded."""
    if size := _dicom_size(source):
        return size
    with opened(source) as picture:
        return picture.upright_size()


def is_deep(source: ImageSource) -> bool:
    """Whether an image has 16-bit samples that `ImageSpec.white` applies to."""
    if isinstance(source, np.ndarray) or _dicom_size(source):
        return False
    with opened(source) as picture:
        return picture.is_deep


def is_image_file(path: str | os.PathLike) -> bool:
    """Whether a file begins as an image does, whatever its name."""
    with suppress(OSError, ValueError):
        if not _dicom_size(path):
            Image.open(path, formats=_FORMATS).close()
        return True
    return False


def _dicom_size(source: ImageSource) -> tuple[int, int] | None:
    if isinstance(source, np.ndarray | Image.Image):
        return None
    with _explained(), _file_of(source) as file:
        return dicom.size_of(file) if dicom.is_dicom(file) else None


def _file_of(source: str | os.PathLike | bytes) -> BinaryIO:
    if not isinstance(source, str | os.PathLike | bytes):
        raise ImageError(
            f"A {type(source).__name__} is not an image. Pass a path, the bytes of a file, a "
            "NumPy array or a Pillow image."
        )
    return io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")


def _with_pillow(file: BinaryIO) -> Opened:
    if not file.read(1):
        raise ImageError("The file is empty. Copy or download it again.")
    image = Image.open(file, formats=_FORMATS)
    require_allowed_size(image.height, image.width)
    if image.format in _GRAPH_FORMATS:
        position = file.tell()
        file.seek(0)
        data = file.read()
        file.seek(position)
        header = read_header(data)
        if not header.refusal:
            return Opened(image, depth.is_deep(image), header, data)
        # Pillow reads many JPEGs that the graph refuses, and has no limit of its own.
        if header.is_jpeg and data.count(JPEG_SCAN_START) > MAX_SCANS:
            raise ImageError(TOO_MANY_SCANS)
    return Opened(image, depth.is_deep(image))


@contextmanager
def _explained() -> Iterator[None]:
    """Turn whatever the file system or a decoder raises into an `ImageError`."""
    try:
        yield
    except ImageError, MemoryError:
        raise
    except FileNotFoundError as error:
        raise ImageError("The file does not exist. Check its path.") from error
    except Image.DecompressionBombError as error:
        raise ImageError(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise ImageError(
            "The file is not an image in a known format, or its header is damaged. Save it as "
            "JPEG, PNG, WebP, TIFF, HEIF, AVIF, GIF, BMP or DICOM."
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
