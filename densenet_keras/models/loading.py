"""Opening the model that a user names."""

from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile, is_zipfile

import keras

from densenet_keras.catalog import default_weights, parse_name
from densenet_keras.errors import InputError
from densenet_keras.models.named import create_model
from densenet_keras.spec import MODEL_FILE, SPEC_FILE

ModelSource: TypeAlias = keras.Model | str | PathLike[str]


def is_stored(source: str | PathLike[str]) -> bool:
    """Whether `source` means a file or folder, rather than a network's name."""
    path = Path(source)
    if path.suffix == ".keras" or len(path.parts) > 1 or (path / MODEL_FILE).exists():
        return True
    try:  # A folder named after a network, such as the one being written, does not hide it.
        parse_name(path.name.lower().partition(".")[0])
    except InputError:
        return path.exists()
    return False


def create_with_best_weights(name: str, **options: Any) -> keras.Model:
    """A named network, with its published weights if there are any."""
    return create_model(default_weights(name.lower()) or name, **options)


def load_model(source: str | PathLike[str]) -> keras.Model:
    """Open a run folder, a `.keras` file or a pretrained name. No code in a file is run.

    >>> load_model("runs/photos")
    >>> load_model("densenet121")
    """
    if is_stored(source):
        return _read(Path(source))
    name = str(source).lower()
    if "." not in name and not default_weights(name):
        parse_name(name)
        raise InputError(
            f"{name} has no published weights, so its answers would be random. Train it first: "
            f"densenet-keras train DATA --model {name} --out RUN"
        )
    return create_with_best_weights(name)


def open_model(source: ModelSource) -> keras.Model:
    if not isinstance(source, keras.Model | str | PathLike):
        raise InputError(
            f"A {type(source).__name__} is not a model. Give a Keras model, such as `run.model`, "
            "a run folder, a .keras file or a model's name."
        )
    return source if isinstance(source, keras.Model) else load_model(source)


def _read(path: Path) -> keras.Model:
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Give a run folder, a .keras file or a model name."
        )
    if (path / SPEC_FILE).exists() or any(path.glob(f"[0-9]*/{SPEC_FILE}")):
        raise InputError(f"{path} is an export, which has no layers. Give the run folder instead.")
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise InputError(
                f"{path} holds no {MODEL_FILE}. Give the folder of a finished run; "
                "`train` with --resume finishes one that was interrupted."
            )
        path /= MODEL_FILE
    if path.suffix != ".keras" or not is_zipfile(path):
        raise InputError(f"{path} is not a whole .keras file. Give one that model.save() wrote.")
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, KeyError, OSError, BadZipFile) as error:
        # Keras wraps what a layer raises in a dump of the whole configuration.
        cause: BaseException = error
        while cause.__context__ and not isinstance(cause, InputError):
            cause = cause.__context__
        raise InputError(f"Cannot open {path}: {str(cause).splitlines()[0][:300]}") from error
