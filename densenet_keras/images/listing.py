"""Find the images in what a user points at."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from densenet_keras.errors import InputError
from densenet_keras.images.opening import ImageSource, is_image_file

# Files so named are meant as images, so one that cannot be read is reported and not passed over.
IMAGE_SUFFIXES = frozenset(
    (
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff"),
        *(".heic", ".heif", ".hif", ".avif", ".jp2", ".qoi", ".ppm", ".pgm", ".pbm"),
        *(".dcm", ".dicom", ".jxl", ".svg", ".psd", ".tga"),
    )
)
_HEAT_MAP_ENDING = re.compile(r"-gradcam(-\d+)?\.png$")
_SYSTEM_NAMES = frozenset(("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"))


def named_images(images: Any) -> Iterator[tuple[str, ImageSource]]:
    """Each image in a path, a folder, an array, a batch or an iterable of those, with a name.

    A file is named by its path, and anything else by its position, as "image 0".
    """
    for position, source in enumerate(_sources(images)):
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"image {position}"
        yield name, source


def _sources(images: Any) -> Iterator[ImageSource]:
    if isinstance(images, str | os.PathLike) and images != "" and Path(images).is_dir():
        files = image_files(Path(images))
        if not files:
            raise InputError(f"There are no images in {images}. Check the path.")
        yield from files
    elif isinstance(images, str | os.PathLike | bytes | Image.Image):
        yield images
    elif hasattr(images, "__array__"):
        array = np.asarray(images)
        if array.dtype.kind in "OSU":  # Paths or encoded files, as in a column of a table.
            yield from _sources(array.tolist())
        elif array.ndim == 4:
            yield from array
        else:
            yield array
    elif isinstance(images, Iterable):
        for item in images:
            yield from _sources(item)
    else:
        yield images


def natural_key(name: str) -> tuple[list[Any], str]:
    """Sorts as people do: 2 before 10, and a beside A."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def visible_entries(folder: str | os.PathLike[str]) -> list[os.DirEntry[str]]:
    """A folder's entries in natural order, without what systems and archivers leave behind."""
    try:
        with os.scandir(folder) as entries:
            kept = [
                e for e in entries if not e.name.startswith(".") and e.name not in _SYSTEM_NAMES
            ]
    except OSError as error:
        raise InputError(
            f"The folder {folder} cannot be listed ({error.strerror}). Check its permissions."
        ) from error
    return sorted(kept, key=lambda entry: natural_key(entry.name))


def is_folder_entry(entry: os.DirEntry[str]) -> bool:
    """Like `entry.is_dir()`, which raises for a link to itself."""
    try:
        return entry.is_dir()
    except OSError:
        return False


def is_image_entry(entry: os.DirEntry[str]) -> bool:
    """Whether a folder entry is an image by its name or, failing that, by its content."""
    is_named_so = f".{entry.name.rpartition('.')[2].lower()}" in IMAGE_SUFFIXES
    if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110
        return is_named_so  # A broken link to an image is worth reporting.
    return entry.is_file() and (is_named_so or is_image_file(entry))


def heat_map_name(image: str, number: int) -> str:
    """The file that `explain` draws an image's heat map in. Later ones are numbered from 2."""
    return f"{Path(image).stem}-gradcam{f'-{number}' if number > 1 else ''}.png"


def is_heat_map(file: str) -> bool:
    return _HEAT_MAP_ENDING.search(file) is not None


def image_files(folder: str | os.PathLike[str]) -> list[str]:
    """The images at any depth below a folder. Links are followed, but not in circles."""
    return list(_walk(os.fspath(folder), (os.path.realpath(folder),)))


def _walk(folder: str, real_paths: tuple[str, ...]) -> Iterator[str]:
    """`real_paths` are those of this folder, last, and of the folders that led to it."""
    for entry in visible_entries(folder):
        if is_folder_entry(entry):
            # Resolving costs a system call for each part of the path, so only links are resolved.
            joined = f"{real_paths[-1]}{os.sep}{entry.name}"
            real = os.path.realpath(entry) if entry.is_symlink() else joined
            if real not in real_paths:
                yield from _walk(entry.path, (*real_paths, real))
        elif is_image_entry(entry):
            yield entry.path
