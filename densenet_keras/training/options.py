"""What the user asked for. Whatever is None is left to the recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import isfinite
from typing import Any

from densenet_keras.errors import InputError
from densenet_keras.training.augmentation import parse_augmentations

RECIPES = ("head", "fast", "full", "scratch", "paper")
PRECISIONS = {"float32": "float32", "float16": "mixed_float16", "bfloat16": "mixed_bfloat16"}
MAX_IMAGE_SIZE = 4096


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclass
class Options:
    recipe: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    image_size: int | None = None
    augment: str | Sequence[str] | None = None
    seed: int | None = None
    patience: int | None = None
    accumulate: int | None = None
    precision: str | None = None
    memory_efficient: bool = False
    tensorboard: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("recipe", RECIPES), ("precision", PRECISIONS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
        positive = ("epochs", "batch_size", "learning_rate", "image_size", "patience", "accumulate")
        for name in positive:
            if (value := getattr(self, name)) is not None and not (value > 0 and isfinite(value)):
                raise InputError(f"{flag(name)} must be above 0, not {value}.")
        if not 0 <= (self.seed or 0) < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        if (self.image_size or 0) > MAX_IMAGE_SIZE:
            raise InputError(
                f"--image-size can be at most {MAX_IMAGE_SIZE}, not {self.image_size}."
            )
        if self.augment is not None:
            self.augment = parse_augmentations(self.augment)

    def continuing(self, settings: Mapping[str, Any]) -> "Options":
        """The options of the run that is being resumed, which these must not contradict."""
        earlier = settings["options"]
        resolved = {**settings, **settings["recipe"], "recipe": settings["recipe"]["name"]}
        # These change no result, so they may be added on the way.
        switches = {
            name: True for name in ("memory_efficient", "tensorboard") if getattr(self, name)
        }
        for name, value in asdict(self).items():
            if not isinstance(value, bool) and value not in (
                None,
                earlier[name],
                resolved.get(name),
            ):
                raise InputError(
                    f"The interrupted run did not have {flag(name)} {value}. Leave that option "
                    "out to resume, or start a new run in another folder."
                )
        return Options(**earlier | switches)
