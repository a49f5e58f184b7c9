"""The recipes, and how one is fitted to a model, some data and the user's options."""

from dataclasses import dataclass, replace
from math import ceil, cos, pi
from typing import Literal

from densenet_keras.data import Dataset
from densenet_keras.errors import InputError
from densenet_keras.progress import remark
from densenet_keras.spec import ModelSpec
from densenet_keras.training.options import Options

_LARGEST_CIFAR_SIDE = 64


@dataclass(frozen=True)
class Recipe:
    name: str
    epochs: int
    batch_size: int
    learning_rate: float
    optimizer: Literal["adamw", "nesterov", "momentum"] = "adamw"
    weight_decay: float = 0.01
    augment: tuple[str, ...] = ()
    # Fractions of the run at which the rate is multiplied by `decay`. With none, it follows a
    # linear warm-up and a cosine.
    milestones: tuple[float, ...] = ()
    decay: float = 0.1
    gentle_first_steps: int = 0
    label_smoothing: float = 0.1
    dropout: float | None = None
    # Small data gets more epochs, until it has had this many steps.
    least_steps: int = 0
    # The run's length in updates. It is settled from the epochs, unless a paper gives it.
    steps: int = 0
    accumulate: int = 1

    @property
    def is_published(self) -> bool:
        """A published schedule weighs all images alike and keeps its last epoch."""
        return self.name == "paper"

    @property
    def fits_head(self) -> bool:
        return self.name in ("head", "fast", "full")

    def rate_factor(self, step: int, steps: int) -> float:
        if self.milestones:
            gentle = 0.1 if step < self.gentle_first_steps else 1.0
            return gentle * self.decay ** sum(step >= round(m * steps) for m in self.milestones)
        warm_up = ceil(0.2 * steps)
        if step < warm_up:
            return (step + 1) / warm_up
        return (1 + cos(pi * (step + 1 - warm_up) / (steps + 1 - warm_up))) / 2


_OURS = {
    "head": Recipe("head", 0, 16, 0.0),
    "fast": Recipe("fast", 2, 16, 3e-4, least_steps=60),
    "full": Recipe("full", 5, 16, 2e-4, augment=("crop", "colour"), least_steps=60),
    "scratch": Recipe(
        "scratch", 15, 64, 5e-3, weight_decay=0.05, augment=("shift",), least_steps=500
    ),
}
_MOST_EXTRA_EPOCHS = 4  # As a multiple of the recipe's own.

_DENSENET_CIFAR = Recipe(
    "paper", 300, 64, 0.1, "nesterov", 1e-4, ("shift", "flip"), (0.5, 0.75), label_smoothing=0.0
)
_DENSENET_IMAGENET = replace(
    _DENSENET_CIFAR,
    epochs=90,
    batch_size=256,
    milestones=(1 / 3, 2 / 3),
    augment=("inception-crop", "strong-colour", "lighting", "flip"),
)
_RESNET_CIFAR = replace(_DENSENET_CIFAR, batch_size=128, optimizer="momentum", steps=64_000)
_WIDE_RESNET_CIFAR = replace(
    _DENSENET_CIFAR,
    epochs=200,
    batch_size=128,
    weight_decay=5e-4,
    milestones=(0.3, 0.6, 0.8),
    decay=0.2,
)
_PUBLISHED = {
    ("densenet", "cifar"): _DENSENET_CIFAR,
    ("densenet", "svhn"): replace(_DENSENET_CIFAR, epochs=40, augment=()),
    ("densenet", "imagenet"): _DENSENET_IMAGENET,
    ("msdnet", "cifar"): _DENSENET_CIFAR,
    ("msdnet", "imagenet"): _DENSENET_IMAGENET,
    ("resnet", "cifar"): _RESNET_CIFAR,
    # The paper cuts the rate at each plateau, judged by eye; these are its curves' round figures.
    ("resnet", "imagenet"): replace(
        _RESNET_CIFAR,
        batch_size=256,
        steps=600_000,
        milestones=(0.25, 0.5, 0.75),
        augment=("scale-jitter", "lighting", "flip"),
    ),
    ("stochastic-resnet", "cifar"): replace(_DENSENET_CIFAR, epochs=500, batch_size=128),
    ("wide-resnet", "cifar"): _WIDE_RESNET_CIFAR,
    ("wide-resnet", "svhn"): replace(
        _WIDE_RESNET_CIFAR,
        epochs=160,
        learning_rate=0.01,
        milestones=(0.5, 0.75),
        decay=0.1,
        augment=(),
    ),
    ("fractalnet", "cifar"): replace(
        _DENSENET_CIFAR,
        epochs=400,
        batch_size=100,
        learning_rate=0.02,
        optimizer="momentum",
        weight_decay=0.0,
        milestones=(0.5, 0.75, 0.875, 0.9375),
    ),
}


def default_recipe(spec: ModelSpec, on_gpu: bool) -> str:
    if spec.weights is None:
        return "scratch"
    return "full" if on_gpu else "fast"


def holds_out(name: str, spec: ModelSpec) -> bool:
    """The papers train on every image, except MSDNet's, which needs some to fit its exits."""
    return name != "paper" or spec.family == "msdnet"


def has_small_images(spec: ModelSpec) -> bool:
    return max(spec.image.height, spec.image.width) <= _LARGEST_CIFAR_SIDE


def evaluation_crop(name: str, spec: ModelSpec) -> float | None:
    """Models see the whole image, since a crop cuts off evidence; the ImageNet papers' do not."""
    return 0.875 if name == "paper" and not has_small_images(spec) else None


def resolve(
    name: str, options: Options, spec: ModelSpec, data: Dataset, replicas: int, depth: int
) -> Recipe:
    """The named recipe with every figure settled. `batch_size` counts all devices together."""
    base = _published(spec, data, depth) if name == "paper" else _OURS[name]
    if name == "head":
        if options.epochs or options.learning_rate or options.augment or options.batch_size:
            remark(
                "The head recipe is solved at once, with no epochs, rate, batch or augmentation."
            )
        return base
    augment = base.augment if options.augment is None else tuple(options.augment)
    accumulate = options.accumulate or 1
    batch_size = options.batch_size or _default_batch(base, len(data.train), replicas, accumulate)
    if batch_size % replicas:
        raise InputError(
            f"A batch of {batch_size} cannot be shared equally by {replicas} devices. "
            f"Use --batch-size {ceil(batch_size / replicas) * replicas}."
        )
    # The rate follows the images in one update: linearly for SGD, by the square root for Adam.
    growth = batch_size * accumulate / base.batch_size
    rate = base.learning_rate * (growth**0.5 if base.optimizer == "adamw" else growth)

    steps_per_epoch = ceil(len(data.train) / (batch_size * accumulate))
    if options.epochs:
        steps = options.epochs * steps_per_epoch
    elif base.steps:
        steps = round(base.steps / growth)
    else:
        enough = min(ceil(base.least_steps / steps_per_epoch), base.epochs * _MOST_EXTRA_EPOCHS)
        steps = max(base.epochs, enough) * steps_per_epoch
    needs_dropout = base.is_published and spec.family == "densenet" and not augment
    return replace(
        base,
        epochs=ceil(steps / steps_per_epoch),
        steps=steps,
        batch_size=batch_size,
        accumulate=accumulate,
        learning_rate=options.learning_rate or rate,
        augment=augment,
        dropout=0.2 if needs_dropout else None,
    )


def _default_batch(recipe: Recipe, images: int, replicas: int, accumulate: int) -> int:
    if recipe.is_published:
        return ceil(min(recipe.batch_size / accumulate, images) / replicas) * replicas
    # Small data is better spent on more steps than on larger ones.
    return min(recipe.batch_size, max(8, images // (8 * replicas))) * replicas


def _published(spec: ModelSpec, data: Dataset, depth: int) -> Recipe:
    kind = "cifar" if has_small_images(spec) else "imagenet"
    if data.source.startswith("tfds:svhn") and (spec.family, "svhn") in _PUBLISHED:
        kind = "svhn"
    recipe = _PUBLISHED.get((spec.family or "", kind))
    if recipe is None:
        raise InputError(
            f"No published schedule is known for a {spec.family} on {spec.image.height} x "
            f"{spec.image.width} images. Use --recipe scratch."
        )
    if recipe is _RESNET_CIFAR and depth >= 110:
        recipe = replace(recipe, gentle_first_steps=400)
    if "flip" in recipe.augment and set(data.class_names) == set("0123456789"):
        remark("The classes look like digits, so flips are left out unless --augment names them.")
        recipe = replace(recipe, augment=tuple(a for a in recipe.augment if a != "flip"))
    return recipe
