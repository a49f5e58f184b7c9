"""Running exports of every format behind one small interface.

A format's library is imported only when a version is opened, so a wrong path is reported at once.
"""

from os import PathLike

from densenet_keras.errors import InputError
from densenet_keras.inference.runtime.interface import (
    DEFAULT_SIGNATURE,
    IMAGE_FEATURE,
    Runtime,
    Signature,
    TensorInfo,
    require_precision,
)
from densenet_keras.inference.runtime.portable import PortableRuntime
from densenet_keras.inference.runtime.saved_model import SavedModelRuntime
from densenet_keras.locations import format_of, require_versions

__all__ = [
    "DEFAULT_SIGNATURE",
    "IMAGE_FEATURE",
    "PortableRuntime",
    "Runtime",
    "SavedModelRuntime",
    "Signature",
    "TensorInfo",
    "open_runtime",
    "require_precision",
]


def open_runtime(path: str | PathLike[str], *, precision: str = "float32") -> Runtime:
    """Load a version folder, or the newest version under a base path."""
    require_precision(precision)
    versions = require_versions(path)
    folder = versions[max(versions)]
    format = format_of(folder)
    if precision != "float32" and format not in ("savedmodel", "openvino"):
        raise InputError(
            f"{folder} is in the {format} format, which has no {precision} on a processor. "
            "Leave out --precision, or export a SavedModel or OpenVINO."
        )
    return (SavedModelRuntime if format == "savedmodel" else PortableRuntime)(folder, precision)
