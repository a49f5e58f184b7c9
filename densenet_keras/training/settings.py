"""The record of how a run was set up: enough to repeat it, and to know it again on resuming."""

import hashlib
import json
import shlex
from dataclasses import asdict
from typing import Any

import keras

from densenet_keras import __version__
from densenet_keras.data import Dataset
from densenet_keras.errors import InputError
from densenet_keras.models import spec_of
from densenet_keras.models.loading import ModelSource
from densenet_keras.training.options import Options, flag
from densenet_keras.training.recipes import Recipe


def settings_of(
    model: keras.Model, source: ModelSource, data: Dataset, options: Options, plan: Recipe
) -> dict[str, Any]:
    spec, in_memory = spec_of(model), isinstance(source, keras.Model)
    examples = [
        (e.key, e.labels) for split in (data.train, data.validation) for e in split.examples
    ]
    first_kernel = model.weights[0].numpy().tolist()
    settings = {
        "version": __version__,
        "model": model.name if in_memory else str(source),
        # The cache comes from frozen weights, so those must be the same on resuming.
        "model_digest": _digest(
            [model.count_params(), first_kernel if plan.name == "fast" else None]
        ),
        "data": data.source,
        "data_options": {name: value for name, value in data.options.items() if value is not None},
        "data_digest": _digest(examples),
        "classes": spec.labels.names,
        "image_size": spec.image.height,
        "seed": options.seed or 0,
        "options": asdict(options),
        "command": None if in_memory else _command(source, data, options, plan),
        "recipe": asdict(plan),
    }
    return json.loads(json.dumps(settings, default=str))  # As it will be read back, to compare.


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _command(source: ModelSource, data: Dataset, options: Options, plan: Recipe) -> str:
    given = {"model": source, **data.options, **asdict(options), "recipe": plan.name, "out": "RUN"}
    words = ["densenet-keras", "train", data.source]
    for name, value in given.items():
        if isinstance(value, bool):
            words += [flag(name)] * value
        elif value is not None:
            text = ",".join(value) or "none" if isinstance(value, list | tuple) else str(value)
            words += [flag(name), text]
    return shlex.join(words)


def require_same_run(earlier: dict[str, Any], now: dict[str, Any]) -> None:
    subjects = {
        "data_digest": "data",
        "model_digest": "model",
        "recipe": "number or kind of devices",
    }
    for key, subject in subjects.items():
        if earlier[key] != now[key]:
            raise InputError(
                f"The {subject} is not the same as when the run began. Restore it to resume, or "
                f"use another --out. It began as: {earlier['command'] or earlier['model']}"
            )
