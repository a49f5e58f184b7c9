"""From a name such as `densenet-bc-100-12` to a builder's arguments."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NamedTuple

from densenet_keras.catalog.presets import list_models
from densenet_keras.errors import InputError

# Name: (layers in each block, growth rate)
IMAGENET_DENSENETS: dict[str, tuple[tuple[int, ...], int]] = {
    "densenet121": ((6, 12, 24, 16), 32),
    "densenet161": ((6, 12, 36, 24), 48),
    "densenet169": ((6, 12, 32, 32), 32),
    "densenet201": ((6, 12, 48, 32), 32),
    "densenet264": ((6, 12, 64, 48), 32),
}
# Depth: (units in each stage, bottleneck)
IMAGENET_RESNETS: dict[int, tuple[tuple[int, ...], bool]] = {
    18: ((2, 2, 2, 2), False),
    34: ((3, 4, 6, 3), False),
    50: ((3, 4, 6, 3), True),
    101: ((3, 4, 23, 3), True),
    152: ((3, 8, 36, 3), True),
}
# The configurations of the authors' PyTorch release. The CIFAR ones are for CIFAR-100.
MSDNETS: dict[str, dict[str, Any]] = {
    "msdnet-anytime": {"exits": (4, 2, 2, 2, 2, 2, 2), "classes": 100},
    "msdnet-budgeted": {"exits": (1, 2, 3, 4, 5), "classes": 100},
    "msdnet4": {"exits": (4,) * 5, "stem": "imagenet"},
    "msdnet7": {"exits": (7,) * 5, "stem": "imagenet"},
}
MAX_DEPTH = 5000


class Architecture(NamedTuple):
    builder: str
    arguments: dict[str, Any]


def units_per_block(depth: int, step: int, fixed: int) -> int:
    """Solve depth = step * units + fixed."""
    units, remainder = divmod(depth - fixed, step)
    if depth > MAX_DEPTH:
        raise InputError(f"A depth of {depth} is past the limit of {MAX_DEPTH}.")
    if remainder or units < 1:
        nearest = " or ".join(
            str(step * n + fixed) for n in sorted({max(units, 1), units + 1}) if n > 0
        )
        raise InputError(
            f"This network cannot have depth {depth}: its depth is {step}n + {fixed}. "
            f"Use {nearest}."
        )
    return units


def _cifar_densenet(variant: str | None, depth: str, growth_rate: str) -> Architecture:
    variant = variant or ""
    return Architecture(
        "DenseNet",
        {
            "depth": int(depth),
            "growth_rate": int(growth_rate),
            "bottleneck": "b" in variant,
            "compression": 0.5 if "c" in variant else 1.0,
        },
    )


def _imagenet_resnet(depth: str, **options: Any) -> Architecture:
    blocks, bottleneck = IMAGENET_RESNETS[int(depth)]
    return Architecture("ResNet", {"blocks": blocks, "bottleneck": bottleneck, **options})


def _cifar_resnet(depth: str, step: int = 6, fixed: int = 2, **options: Any) -> Architecture:
    blocks = (units_per_block(int(depth), step, fixed),) * 3
    return Architecture("ResNet", {"blocks": blocks, "stem": "cifar", **options})


def _preactivation_resnet(depth: str) -> Architecture:
    # The paper's networks have bottlenecks from depth 164 on.
    if int(depth) < 164:
        return _cifar_resnet(depth, preactivation=True)
    return _cifar_resnet(depth, 9, preactivation=True, bottleneck=True, shortcut="projection")


def _fractalnet(depth: str) -> Architecture:
    return Architecture("FractalNet", {"columns": (int(depth) // 5).bit_length()})


_PATTERNS: dict[str, Callable[..., Architecture]] = {
    r"densenet-(?:(bc|b|c)-)?(\d+)-(\d+)": _cifar_densenet,
    r"resnet(18|34|50|101|152)": _imagenet_resnet,
    r"plain-?(18|34)": lambda depth: _imagenet_resnet(depth, shortcut="none"),
    r"resnet-(164|1001)": _preactivation_resnet,
    r"resnet-(\d+)": _cifar_resnet,
    r"plain-(\d+)": lambda depth: _cifar_resnet(depth, shortcut="none"),
    r"preact-resnet-(\d+)": _preactivation_resnet,
    r"stochastic-resnet-(\d+)": lambda depth: _cifar_resnet(depth, stochastic_depth=0.5),
    r"highway-(\d+)": lambda depth: _cifar_resnet(depth, highway=True),
    r"wide-resnet-(\d+)-(\d+)": lambda depth, width: _cifar_resnet(
        depth, fixed=4, width=int(width), preactivation=True, shortcut="projection"
    ),
    r"fractalnet-(5|10|20|40|80|160)": _fractalnet,
    r"msdnet-(\d+(?:-\d+)+)": lambda exits: Architecture(
        "MSDNet", {"exits": tuple(map(int, exits.split("-")))}
    ),
}


def parse_name(name: str) -> Architecture:
    if name in IMAGENET_DENSENETS:
        blocks, growth_rate = IMAGENET_DENSENETS[name]
        return Architecture("DenseNet", {"blocks": blocks, "growth_rate": growth_rate})
    if name in MSDNETS:
        return Architecture("MSDNet", MSDNETS[name])
    for pattern, describe in _PATTERNS.items():
        if match := re.fullmatch(pattern, name):
            return describe(*match.groups())
    similar = get_close_matches(name, [preset.name for preset in list_models()], n=2)
    hint = f"Did you mean {' or '.join(similar)}? " if similar else ""
    raise InputError(
        f"There is no model, file or folder called {name!r}. {hint}"
        "`densenet-keras models` lists the names."
    )
