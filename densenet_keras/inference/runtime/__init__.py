"""Finding exports on disk and running them, behind one small interface.

A format's library is imported only when a version is opened, so a wrong path is reported at once.
"""

from os import PathLike

from densenet_keras.inference.runtime.interface import (
    DEFAULT_SIGNATURE,
    IMAGE_FEATURE,
    SPEC_FILE,
    Runtime,
    Signature,
    TensorInfo,
)
from densenet_keras.inference.runtime.portable import PortableRuntime
from densenet_keras.inference.runtime.saved_model import SavedModelRuntime
from densenet_keras.locations import (
    MODEL_FILES,
    SAVED_MODEL_FILE,
    format_of,
    is_version,
    list_versions,
    require_versions,
    version_number,
)

__all__ = [
    "DEFAULT_SIGNATURE",
    "IMAGE_FEATURE",
    "MODEL_FILES",
    "SAVED_MODEL_FILE",
    "SPEC_FILE",
    "PortableRuntime",
    "Runtime",
    "SavedModelRuntime",
    "Signature",
    "TensorInfo",
    "format_of",
    "is_version",
    "list_versions",
    "open_runtime",
    "require_versions",
    "version_number",
]


def open_runtime(path: str | PathLike[str]) -> Runtime:
    """Load a version folder, or the newest version under a base path."""
    versions = require_versions(path)
    folder = versions[max(versions)]
    is_saved_model = format_of(folder) == "savedmodel"
    return SavedModelRuntime(folder) if is_saved_model else PortableRuntime(folder)
