"""What is known about the networks without building them. Imports no TensorFlow."""

import re
from difflib import get_close_matches
from typing import Any

from densenet_keras.catalog.entries import Family, Preset, Weights
from densenet_keras.catalog.families import FAMILIES
from densenet_keras.errors import InputError

__all__ = [
    "FAMILIES",
    "Family",
    "Preset",
    "Weights",
    "default_weights",
    "list_models",
    "nearest_size",
    "parse_name",
    "weights_for",
]


def parse_name(name: str) -> tuple[Family, dict[str, Any]]:
    """The family of a name such as `densenet-bc-100-12`, and the arguments for its builder."""
    for family in FAMILIES:
        for pattern, arguments in family.names.items():
            if match := re.fullmatch(pattern, name):
                return family, arguments(*match.groups())
    similar = get_close_matches(name, [preset.name for preset in list_models()], n=2)
    hint = f"Did you mean {' or '.join(similar)}? " if similar else ""
    raise InputError(
        f"There is no model, file or folder called {name!r}. {hint}"
        "`densenet-keras models` lists the names."
    )


def list_models() -> list[Preset]:
    """Every preset, counted with its paper's input size and number of classes."""
    datasets = dict.fromkeys(dataset for family in FAMILIES for dataset in family.presets)
    return [
        Preset(name, parameters, multiply_adds, dataset, error, default_weights(name))
        for dataset in datasets
        for family in FAMILIES
        for name, parameters, multiply_adds, error in family.presets.get(dataset, ())
    ]


def weights_for(network: str) -> list[Weights]:
    """A network's published weights, the default first."""
    published = (weights for family in FAMILIES for weights in family.weights)
    return [weights for weights in published if weights.name.startswith(f"{network}.")]


def default_weights(network: str) -> str | None:
    return next((weights.name for weights in weights_for(network)), None)


def nearest_size(name: str | None, size: tuple[int, int]) -> tuple[int, int]:
    """The height and width nearest to `size` that a family, or a network of it, takes."""
    multiples = {family.name: family.side_multiple for family in FAMILIES}
    multiple = multiples.get((name or "").lower().partition("-")[0], 1)
    height, width = (max(1, round(side / multiple)) * multiple for side in size)
    return height, width
