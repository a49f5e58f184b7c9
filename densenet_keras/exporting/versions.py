"""`export`: from a model and the user's choices to the next version of an export."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import keras

from densenet_keras.data import Dataset
from densenet_keras.errors import InputError
from densenet_keras.exporting import cascades, formats
from densenet_keras.exporting.guide import write_guide
from densenet_keras.exporting.publishing import publish, staging_folder
from densenet_keras.exporting.saved_model import write_saved_model
from densenet_keras.inference.early_exit import Cascade
from densenet_keras.inference.runtime import SPEC_FILE, format_of, list_versions
from densenet_keras.models import at_exit, spec_of
from densenet_keras.models.loading import ModelSource

FORMATS = ("savedmodel", *formats.FORMATS)


def export(
    model: ModelSource | Cascade,
    directory: str | PathLike[str],
    *,
    format: str | None = None,
    int8: bool = False,
    adaptive: bool = False,
    budget: float | None = None,
    exit: int | None = None,
    data: Dataset | Any | None = None,
) -> Path:
    """Add the next version to a model base path, and return its folder.

    The version appears whole, and only after its answers have been compared with the model's.

    >>> export("runs/photos", "models/photos")  # models/photos/1

    Args:
        model: A Keras model, run folder, `.keras` file, pretrained name or cascade.
        directory: The base path, which TF Serving or `Server` is given.
        format: "savedmodel", "onnx", "openvino" or "litert". The default is "savedmodel", or
            "openvino" with `int8`.
        int8: Quantise, and refuse the result if it clearly loses more than a point.
        adaptive: Let easy images leave early; see `adaptive`.
        budget: As `adaptive`, within this share of the multiply-adds.
        exit: Stop at this exit of an MSDNet.
        data: The images for `int8` and `adaptive`. A run folder knows its own.
    """
    base, format = Path(directory), format or ("openvino" if int8 else "savedmodel")
    adaptive = adaptive or budget is not None or isinstance(model, Cascade)
    if isinstance(model, Cascade) and data is not None:
        raise InputError("A cascade has been fitted already. Leave out data.")
    _require_sense(format, int8, adaptive, exit, data)
    _require_like_versions(base, format)
    with staging_folder(base) as staged:
        plain, cascade = _forms_of(model, adaptive, budget, exit, data)
        (staged / SPEC_FILE).parent.mkdir(parents=True)
        (staged / SPEC_FILE).write_text(json.dumps(spec_of(plain).to_dict(), indent=1))
        if format == "savedmodel":
            write_saved_model(staged, plain, cascade)
        else:
            formats.write_format(staged, plain, format, int8=int8, source=model, data=data)
        write_guide(base)
        return publish(staged, base)


def _forms_of(
    model: Any, adaptive: bool, budget: float | None, exit: int | None, data: Any
) -> tuple[keras.Model, Cascade | None]:
    if not adaptive:
        return at_exit(model, exit), None
    if not isinstance(model, Cascade):
        model = cascades.adaptive(model, data, budget=budget)
    return model.model, model if budget is None else model.with_budget(budget)


def _require_sense(format: str, int8: bool, adaptive: bool, exit: int | None, data: Any) -> None:
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if adaptive and (int8 or format != "savedmodel"):
        raise InputError("Only a SavedModel can be adaptive. Leave out --format and --int8.")
    if adaptive and exit is not None:
        raise InputError("An adaptive export chooses an exit for each image. Leave out --exit.")
    if int8 and format == "savedmodel":
        raise InputError("TF Serving has no fast int8. Leave out --format, or name another.")
    if data is not None and not (int8 or adaptive):
        raise InputError("Only --int8 and --adaptive use --data. Add one, or leave it out.")
    if format != "savedmodel":
        formats.require_format(format)


def _require_like_versions(base: Path, format: str) -> None:
    """TF Serving would try to load a version in another format, and stop serving."""
    for other in map(format_of, list_versions(base).values()):
        if (other == "savedmodel") != (format == "savedmodel"):
            raise InputError(
                f"{base} holds {other} versions, and TF Serving cannot share a folder with other "
                f"formats. Export {format} to another folder."
            )
