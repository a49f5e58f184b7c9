"""Before training: checking and splitting the data, and settling the recipe."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import keras

from densenet_keras.data import Dataset
from densenet_keras.errors import InputError
from densenet_keras.evaluation.scoring import restore_split_of
from densenet_keras.models import spec_of, update_spec
from densenet_keras.models.anatomy import all_layers
from densenet_keras.models.loading import ModelSource
from densenet_keras.progress import remark
from densenet_keras.training import recipes
from densenet_keras.training.devices import Devices
from densenet_keras.training.options import Options
from densenet_keras.training.preparation import adopt_labels, adopt_paper_input

_PROBLEMS_SHOWN = 10


def plan_training(
    model: keras.Model,
    source: ModelSource,
    data: Dataset,
    options: Options,
    devices: Devices,
    cache_dir: Path | None,
) -> recipes.Recipe:
    """Check and split the data, fit the model's labels to it, and settle the recipe."""
    name = options.recipe or recipes.default_recipe(spec_of(model), devices.on_gpu)
    if options.patience and name == "paper":
        raise InputError("The paper recipe always runs to its last epoch. Leave out --patience.")
    if name in ("head", "fast") and spec_of(model).weights is None:
        remark(f"The {name} recipe freezes weights that look random; `scratch` would train them.")
    image = replace(spec_of(model).image, crop=recipes.evaluation_crop(name, spec_of(model)))
    data.check(image, cache_dir=cache_dir)
    _report_problems(data)
    data.require_trainable()
    if recipes.holds_out(name, spec_of(model)):
        restore_split_of(source, spec_of(model).held_out, data)
        data.hold_out(options.seed or 0)

    adopt_labels(model, data)
    update_spec(model, image=image)
    if name == "paper":
        adopt_paper_input(model, data)
    depth = sum(isinstance(layer, keras.layers.Conv2D) for layer in all_layers(model)) + 1
    plan = recipes.resolve(name, options, spec_of(model), data, devices.count, depth)
    remark(
        f"Training {model.name} with the {name} recipe at {image.height} x {image.width}: "
        f"{len(data.class_names)} classes, {len(data.train):,} training images and "
        f"{len(data.validation):,} for validation."
    )
    return plan


def _report_problems(data: Dataset) -> None:
    for problem in data.problems[:_PROBLEMS_SHOWN]:
        remark(f"{problem.file}: {problem.message}")
    if data.problems:
        counts = Counter(problem.kind for problem in data.problems)
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        left_out = f"Left out {data.left_out:,} images"
        remark(f"{left_out}. `densenet-keras check` lists every problem: {kinds}.")
