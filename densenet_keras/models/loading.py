"""Opening the model that a user names."""

from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, is_zipfile

import keras

from densenet_keras.catalog import default_weights
from densenet_keras.errors import InputError
from densenet_keras.locations import Location, locate
from densenet_keras.models.named import create_model, from_checkpoint
from densenet_keras.spec import MODEL_FILE


def create_with_best_weights(name: str, **options: Any) -> keras.Model:
    """A named network, with its published weights if there are any."""
    return create_model(default_weights(name.lower()) or name, **options)


def load_model(source: str | PathLike[str] | Location) -> keras.Model:
    """Open a run folder, a `.keras` file, a checkpoint or a pretrained name.

    No code in a file is run.

    >>> load_model("runs/photos")
    >>> load_model("densenet121")
    """
    location = locate(source)
    if not location.has_layers:
        kind = "an export" if location.kind == "export" else "a server"
        raise InputError(f"{location} is {kind}, which has no layers. Give the run folder instead.")
    if location.kind == "checkpoint":
        return from_checkpoint(location.path)
    if location.kind != "name":
        return _read(location.path / MODEL_FILE if location.kind == "run" else location.path)
    name = location.text
    if "." not in name and not default_weights(name):
        raise InputError(
            f"{name} has no published weights, so its answers would be random. Train it first: "
            f"densenet-keras train DATA --model {name} --out RUN"
        )
    return create_with_best_weights(name)


def _read(path: Path) -> keras.Model:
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
