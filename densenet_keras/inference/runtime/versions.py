"""Finding exports on disk."""

import re
from os import PathLike
from pathlib import Path

from densenet_keras.errors import InputError
from densenet_keras.spec import MODEL_FILE

SAVED_MODEL_FILE = "saved_model.pb"
# The file that marks a version of each format.
MODEL_FILES = {
    "savedmodel": SAVED_MODEL_FILE,
    "onnx": "model.onnx",
    "openvino": "model.xml",
    "litert": "model.tflite",
}


def version_number(path: Path) -> int | None:
    """The version that TF Serving reads from a folder's name."""
    return int(path.name) if re.fullmatch("[0-9]+", path.name) else None


def is_version(path: str | PathLike[str]) -> bool:
    """Whether `path` itself holds a model. A run folder may hold a stray conversion too."""
    is_run = (Path(path) / MODEL_FILE).is_file()
    return not is_run and any((Path(path) / file).is_file() for file in MODEL_FILES.values())


def format_of(version: str | PathLike[str]) -> str:
    """The format of a version folder: "savedmodel", "onnx", "openvino" or "litert"."""
    for name, file in MODEL_FILES.items():
        if (Path(version) / file).is_file():
            return name
    raise InputError(f"{version} is not a version of an export. Give a numbered folder in one.")


def list_versions(base: str | PathLike[str]) -> dict[int, Path]:
    """The versions of an export, oldest first. A version folder lists only itself."""
    base = Path(base)
    try:
        if is_version(base):
            own = version_number(base.resolve())
            return {1 if own is None else own: base}
        numbered = [(n, path) for path in base.iterdir() if (n := version_number(path)) is not None]
        return {number: path for number, path in sorted(numbered) if is_version(path)}
    except OSError:
        return {}


def is_export(path: str | PathLike[str]) -> bool:
    """Whether `path` is a model base path, or one version folder."""
    return bool(list_versions(path))


def require_versions(path: str | PathLike[str]) -> dict[int, Path]:
    """Like `list_versions`, but having none is the user's mistake."""
    if versions := list_versions(path):
        return versions
    problem = "holds no export" if Path(path).exists() else "does not exist"
    raise InputError(
        f"{path} {problem}. Make an export with `densenet-keras export MODEL --out DIR`, "
        "and give that DIR."
    )
