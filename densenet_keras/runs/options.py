"""What a user asks of a training, and the plan that settles everything they left open."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import ceil, cos, isfinite, pi
from typing import Literal

from densenet_keras.data.options import flag
from densenet_keras.errors import InputError
from densenet_keras.processor import has_bfloat16

RECIPES = ("head", "light", "fast", "full", "scratch", "paper")
PRECISIONS = ("float32", "float16", "bfloat16")
MAX_IMAGE_SIDE = 4096
MAX_FOLDS = 100
_POSITIVE = ("epochs", "batch_size", "learning_rate", "patience", "accumulate")
# These change no result, so a resumed run may add them.
_HARMLESS = ("memory_efficient", "tensorboard", "folds")


def parse_size(size: int | str | Sequence[int] | None) -> tuple[int, int] | None:
    """A height and a width, from 224, "96x512" or (96, 512)."""
    if size is None:
        return None
    sides = size if isinstance(size, tuple | list) else re.split("[xX]", str(size))
    if len(sides) not in (1, 2) or not all(str(side).strip().isdecimal() for side in sides):
        raise InputError(f"--image-size takes a side, such as 224, or HEIGHTxWIDTH; not {size}.")
    height, width = int(sides[0]), int(sides[-1])
    if min(height, width) < 1 or max(height, width) > MAX_IMAGE_SIDE:
        raise InputError(f"--image-size must be above 0 and at most {MAX_IMAGE_SIDE}, not {size}.")
    return height, width


@dataclass(frozen=True)
class Options:
    """The keywords of `fine_tune` that a run records. Whatever is None is left to the recipe."""

    recipe: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    image_size: tuple[int, int] | None = None
    augment: tuple[str, ...] | None = None
    seed: int | None = None
    patience: int | None = None
    accumulate: int | None = None
    precision: str | None = None
    memory_efficient: bool = False
    tensorboard: bool = False
    balance: bool = False
    folds: int | None = None
    unlabelled: tuple[str, ...] | None = None
    drop_classes: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("recipe", RECIPES), ("precision", PRECISIONS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
        for name in _POSITIVE:
            if (value := getattr(self, name)) is not None and not (value > 0 and isfinite(value)):
                raise InputError(f"{flag(name)} must be above 0, not {value}.")
        if not 0 <= (self.seed or 0) < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        if self.folds is not None and not 2 <= self.folds <= MAX_FOLDS:
            raise InputError(f"--folds must be from 2 to {MAX_FOLDS}, not {self.folds}.")

    def given(self) -> dict[str, object]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: one for name, one in values.items() if one is not None and one is not False}

    def arguments(self) -> list[str]:
        """As the command line spells them."""
        return [word for name, value in self.given().items() for word in _words(name, value)]

    def continuing(self, earlier: Options, settled: dict[str, object]) -> Options:
        """The options of an interrupted run, which these must not contradict."""
        for name, value in self.given().items():
            if name not in _HARMLESS and value not in (getattr(earlier, name), settled.get(name)):
                raise InputError(
                    f"The interrupted run did not have {' '.join(_words(name, value))}. Leave "
                    "that option out to resume, or start a new run in another folder."
                )
        added = {name: getattr(self, name) for name in _HARMLESS if getattr(self, name)}
        return replace(earlier, **added)


def _words(name: str, value: object) -> list[str]:
    if not isinstance(value, tuple):
        return [flag(name)] if value is True else [flag(name), str(value)]
    if name == "unlabelled":
        return [word for folder in value for word in (flag(name), folder)]
    return [flag(name), ("x" if name == "image_size" else ",").join(map(str, value)) or "none"]


@dataclass(frozen=True)
class Plan:
    """A recipe. Once it has been fitted to a model and some data, it says all that will be done."""

    name: str
    epochs: int
    # Images in a batch, over all devices together.
    batch_size: int
    learning_rate: float
    optimizer: Literal["adamw", "nesterov", "momentum"] = "adamw"
    weight_decay: float = 0.01
    augment: tuple[str, ...] = ()
    # Fractions of the run at which the rate is multiplied by `decay`. With none, it follows a
    # linear warm-up and a cosine.
    milestones: tuple[float, ...] = ()
    decay: float = 0.1
    # Steps at a tenth of the rate, before the first milestone's full rate.
    gentle_first_steps: int = 0
    label_smoothing: float = 0.1
    dropout: float | None = None
    # Small data gets more epochs, until it has had this many steps.
    least_steps: int = 0
    # The run's length in updates. It is worked out from the epochs, unless a paper gives it.
    steps: int = 0
    accumulate: int = 1
    # How many of the last blocks are trained; None for the whole network.
    trained_blocks: int | None = None
    # Whether a logistic regression gives the head, before the epochs and after them.
    solves_head: bool = False
    # Whether the last epoch is kept, rather than the one with the least validation loss.
    keeps_last: bool = False
    # Whether the epochs are left out where the solved head leaves them nothing to gain.
    may_skip_epochs: bool = False
    # Whether pixels are standardised by the training images' own channel statistics.
    standardises_by_data: bool = False
    precision: str = "float32"

    @property
    def inference_precision(self) -> str:
        """For networks that only run forwards. float16 could overflow there unnoticed."""
        return "bfloat16" if self.precision == "bfloat16" and has_bfloat16() else "float32"

    def rate_factor(self, step: int) -> float:
        """The share of the peak learning rate at a step."""
        steps = self.steps
        if self.milestones:
            gentle = 0.1 if step < self.gentle_first_steps else 1.0
            return gentle * self.decay ** sum(step >= round(m * steps) for m in self.milestones)
        warm_up = ceil(0.2 * steps)
        if step < warm_up:
            return (step + 1) / warm_up
        return (1 + cos(pi * (step + 1 - warm_up) / (steps + 1 - warm_up))) / 2

    def steps_per_epoch(self, images: int) -> int:
        return ceil(images / (self.batch_size * self.accumulate))

    def for_images(self, images: int) -> Plan:
        """The same epochs, over another number of images."""
        return replace(self, steps=self.epochs * self.steps_per_epoch(images))
