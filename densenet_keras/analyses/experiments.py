"""The papers' analyses that need training: several networks, one recipe, the same images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from densenet_keras.catalog import list_models
from densenet_keras.data import Dataset
from densenet_keras.errors import InputError
from densenet_keras.models import create_model, multiply_adds
from densenet_keras.runs import dataset_for
from densenet_keras.training import fine_tune

# A small and a larger network of each family that the DenseNet paper's figure 4 compares.
_SMALL_NETWORKS = (
    *("densenet-10-12", "densenet-22-12", "densenet-c-10-12", "densenet-c-22-12"),
    *("densenet-b-10-12", "densenet-b-28-12", "densenet-bc-10-12", "densenet-bc-28-12"),
    *("resnet-8", "resnet-20"),
)
# The first pattern that a name starts with gives its family.
_FAMILIES = {
    r"densenet(-bc-|\d)": "DenseNet-BC",
    r"densenet-b-": "DenseNet-B",
    r"densenet-c-": "DenseNet-C",
    r"densenet": "DenseNet",
    r"resnet": "ResNet",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Networks side by side, in arrays with a row for each. Errors are fractions.

    Published figures have no `intervals` or `losses`.
    """

    title: str
    names: tuple[str, ...]
    parameters: np.ndarray
    multiply_adds: np.ndarray
    errors: np.ndarray
    # Each error's 95% confidence interval, [N, 2].
    intervals: np.ndarray | None = None
    # Each network's training loss, by epoch.
    losses: tuple[np.ndarray, ...] = ()

    @property
    def families(self) -> list[str]:
        return [family_of(name) for name in self.names]

    def __repr__(self) -> str:
        columns = {
            "parameters": [f"{count:,}" for count in self.parameters],
            "multiply-adds": [f"{count:,}" for count in self.multiply_adds],
            "training loss": [f"{losses[-1]:.3f}" for losses in self.losses],
            "error": [f"{error:.1%}" for error in self.errors],
        }
        columns = {heading: cells for heading, cells in columns.items() if cells}
        rows = [("", *columns), *zip(self.names, *columns.values(), strict=True)]
        width = max(map(len, self.names))
        lines = (name.ljust(width) + "".join(c.rjust(15) for c in cells) for name, *cells in rows)
        return "\n".join([self.title, *lines])


def family_of(name: str) -> str:
    known = (family for pattern, family in _FAMILIES.items() if re.match(pattern, name))
    return next(known, name.rstrip("-0123456789"))


def error_against_cost(
    data: Dataset | Any,
    networks: Sequence[str] = _SMALL_NETWORKS,
    *,
    image_size: int = 32,
    seed: int = 0,
    **training: Any,
) -> Comparison:
    """Train each named network from random weights, and set its error beside its cost.

    >>> error_against_cost("cifar/", ["densenet-bc-40-12", "resnet-20"], epochs=30)

    The default networks are two small ones each of DenseNet, -B, -C, -BC and ResNet. Errors are
    on the test images, or else on validation images. Other keywords go to `fine_tune`.
    """
    data = dataset_for(None, data)
    if isinstance(networks, str) or not networks:
        raise InputError('Give a list of networks, such as ["densenet-bc-40-12", "resnet-20"].')
    if data.multi_label:
        raise InputError("An error rate needs one label an image. Give single-label data.")
    if "out" in training:
        raise InputError("A run folder holds one network. Leave `out` out, or call fine_tune.")
    if not len(data.test):  # The paper recipe would otherwise be scored on its training images.
        data = data.prepare(seed=seed)

    def build(name: str) -> keras.Model:
        keras.utils.set_random_seed(seed)
        return create_model(name, classes=data.class_names, input_shape=(image_size, image_size, 3))

    models = [build(name) for name in networks]  # All first, so that a bad name wastes no training.
    runs = [fine_tune(model, data, seed=seed, **training) for model in models]
    scored = runs[0].evaluation
    return Comparison(
        f"Measured on {scored.images:,} {scored.split} images at {image_size} px",
        tuple(networks),
        np.array([sum(np.prod(w.shape) for w in model.trainable_weights) for model in models]),
        np.array([multiply_adds(model) for model in models]),
        1 - np.array([run.evaluation.score for run in runs]),
        1 - np.array([run.evaluation.interval() for run in runs])[:, ::-1],
        tuple(np.array([e["loss"] for e in run.history if "loss" in e]) for run in runs),
    )


def degradation(
    data: Dataset | Any, depths: Sequence[int] = (20, 56), **training: Any
) -> Comparison:
    """Train plain and residual networks of each depth, on the ResNet paper's schedule.

    >>> degradation("cifar/", epochs=30).losses

    In the paper, plain-56 ends with more training error than plain-20, and ResNet-56 does not.
    Without `epochs`, each network takes the paper's 64,000 steps.
    """
    networks = [f"{family}-{depth}" for family in ("plain", "resnet") for depth in depths]
    return error_against_cost(data, networks, **{"recipe": "paper", **training})


def published_errors(dataset: str = "CIFAR-10") -> Comparison:
    """The errors that the papers give on "CIFAR-10" or "ImageNet". Nothing is trained."""
    known = [preset for preset in list_models() if preset.published_error is not None]
    presets = [preset for preset in known if preset.dataset == dataset]
    if not presets:
        choices = " or ".join(sorted({repr(preset.dataset) for preset in known}))
        raise InputError(f"No errors on {dataset!r} are listed. Choose {choices}.")
    return Comparison(
        f"Published for {dataset}",
        tuple(preset.name for preset in presets),
        np.array([preset.parameters for preset in presets]),
        np.array([preset.multiply_adds for preset in presets]),
        np.array([preset.published_error for preset in presets]) / 100,
    )
