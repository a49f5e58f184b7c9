"""What a user's string names: a server, an export, a run, a file or a network. No TensorFlow."""

import re
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Literal

from densenet_keras.catalog import parse_name
from densenet_keras.errors import InputError
from densenet_keras.spec import MODEL_FILE, SPLIT_FILE

_CHECKPOINT_ENDINGS = (".safetensors", ".pth", ".pt", ".pth.tar", ".bin")
SAVED_MODEL_FILE = "saved_model.pb"
# The file that marks a version of each format.
MODEL_FILES = {
    "savedmodel": SAVED_MODEL_FILE,
    "onnx": "model.onnx",
    "openvino": "model.xml",
    "litert": "model.tflite",
}


@dataclass(frozen=True)
class Location:
    """Where a model is. A "file" is a `.keras` file, and a "checkpoint" is in PyTorch's layout."""

    kind: Literal["server", "export", "run", "file", "checkpoint", "name"]
    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def path(self) -> Path:
        return Path(self.text).expanduser()

    def absolute(self) -> str:
        """Text that names the same model from any folder."""
        return self.text if self.kind in ("server", "name") else str(self.path.absolute())

    @property
    def has_layers(self) -> bool:
        """Whether it opens as a Keras model."""
        return self.kind not in ("server", "export")

    @property
    def run(self) -> Path | None:
        """The run folder that this names, directly or by its model file."""
        folder = self.path.parent if self.path.name == MODEL_FILE else self.path
        return folder if self.kind in ("run", "file") and (folder / SPLIT_FILE).is_file() else None


def locate(source: str | PathLike[str] | Location) -> Location:
    """Say what a URL, path or name means, or why it means no model."""
    if isinstance(source, Location):
        return source
    text = fspath(source)
    if re.match(r"[A-Za-z][A-Za-z0-9+]+://", text):
        return Location("server", text)
    path = Path(text).expanduser()
    if (path / MODEL_FILE).is_file():
        return Location("run", text)
    if list_versions(path):
        return Location("export", text)
    is_checkpoint = path.name.lower().endswith(_CHECKPOINT_ENDINGS)
    if path.is_file():
        return Location("checkpoint" if is_checkpoint else "file", text)
    if len(path.parts) == 1 and path.suffix != ".keras" and not is_checkpoint:
        try:  # A folder that is named after a network and holds no model does not hide it.
            parse_name(text.lower().partition(".")[0])
        except InputError:
            if not path.exists():
                raise
        else:
            return Location("name", text.lower())
    if path.exists():
        raise InputError(
            f"{path} holds no {MODEL_FILE}. Give the folder of a finished run; "
            "`train` with --resume finishes one that was interrupted."
        )
    raise InputError(f"{path} does not exist. Give a run folder, a .keras file or a model name.")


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


def require_versions(path: str | PathLike[str]) -> dict[int, Path]:
    """Like `list_versions`, but having none is the user's mistake."""
    if versions := list_versions(path):
        return versions
    problem = "holds no export" if Path(path).exists() else "does not exist"
    raise InputError(
        f"{path} {problem}. Make an export with `densenet-keras export MODEL --out DIR`, "
        "and give that DIR."
    )
