"""The recipes, and how one is fitted to a model, some data and the user's options."""

from dataclasses import replace
from math import ceil

import keras

from densenet_keras.data import Splits
from densenet_keras.errors import InputError
from densenet_keras.models import Classifier
from densenet_keras.models.anatomy import all_layers
from densenet_keras.progress import remark
from densenet_keras.runs.options import Options, Plan
from densenet_keras.spec import ModelSpec
from densenet_keras.training.devices import Devices
from densenet_keras.training.hooks import Hooks

_LARGEST_CIFAR_SIDE = 64
_ABOUT_EPOCHS = (
    "epochs",
    "batch_size",
    "learning_rate",
    "augment",
    "patience",
    "accumulate",
    "tensorboard",
)

_OURS = {
    "head": Plan("head", 0, 16, 0.0, solves_head=True),
    # At this rate the early epochs are rough, and a few validation images could pick one by chance.
    "light": Plan(
        "light", 4, 16, 1.5e-3, least_steps=100, trained_blocks=1, solves_head=True, keeps_last=True
    ),
    "fast": Plan("fast", 2, 16, 3e-4, least_steps=60, trained_blocks=2, solves_head=True),
    "full": Plan("full", 5, 16, 2e-4, augment=("crop", "colour"), least_steps=60, solves_head=True),
    "scratch": Plan(
        "scratch", 15, 64, 5e-3, weight_decay=0.05, augment=("shift",), least_steps=500
    ),
}
_MOST_EXTRA_EPOCHS = 4  # As a multiple of the recipe's own.
# With fewer images, a DenseNet's last block learns as much as its last two, in a third of the time.
_FEWEST_FOR_TWO_BLOCKS = 800

_DENSENET_CIFAR = Plan(
    "paper",
    300,
    64,
    0.1,
    "nesterov",
    1e-4,
    ("shift", "flip"),
    (0.5, 0.75),
    label_smoothing=0.0,
    keeps_last=True,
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


def choose(
    options: Options, classifier: Classifier, images: int, devices: Devices, hooks: Hooks
) -> str:
    """The recipe that was asked for, or the best for this model, these images and devices."""
    spec, name = classifier.spec, options.recipe
    if name == "paper" and (options.patience or options.unlabelled):
        raise InputError(
            "The paper recipe runs to its last epoch, on the labelled images alone. Leave out "
            "--patience and --unlabelled."
        )
    asked = _OURS.get(name or "")
    if asked and (asked.trained_blocks or not asked.epochs) and spec.weights is None:
        remark(f"The {name} recipe freezes weights that are random; `scratch` would train them.")
    if name or spec.weights is None:
        return name or "scratch"
    if spec.family == "dinov2" and not options.epochs:
        return "head"
    if devices.on_gpu:
        return "full"
    # Its high rate suits published weights, and would undo what an earlier run has learned.
    is_published_densenet = spec.family == "densenet" and spec.weights != "trained"
    is_small = images < _FEWEST_FOR_TWO_BLOCKS and not options.unlabelled
    is_light = is_published_densenet and is_small and not _shapes_epochs(options, hooks)
    return "light" if is_light else "fast"


def _shapes_epochs(options: Options, hooks: Hooks) -> bool:
    """Whoever says how the epochs are to go expects some, and the same ones on any data."""
    return bool(hooks) or not options.given().keys().isdisjoint(_ABOUT_EPOCHS)


def holds_out(name: str, spec: ModelSpec) -> bool:
    """The papers train on every image, except MSDNet's, which needs some to fit its exits."""
    return name != "paper" or spec.family == "msdnet"


def _has_small_images(spec: ModelSpec) -> bool:
    return max(spec.image.height, spec.image.width) <= _LARGEST_CIFAR_SIDE


def evaluation_crop(name: str, spec: ModelSpec) -> float | None:
    """Models see the whole image, since a crop cuts off evidence; the ImageNet papers' do not."""
    return 0.875 if name == "paper" and not _has_small_images(spec) else None


def plan_for(
    name: str,
    options: Options,
    classifier: Classifier,
    splits: Splits,
    devices: Devices,
    hooks: Hooks,
) -> Plan:
    """The named recipe, with every figure settled."""
    spec, network = classifier.spec, classifier.network
    depth = sum(isinstance(layer, keras.layers.Conv2D) for layer in all_layers(network)) + 1
    recipe = _published(spec, splits, depth) if name == "paper" else _OURS[name]
    wants_epochs = _shapes_epochs(options, hooks)
    plan = replace(
        _sized(recipe, options, len(splits.train), devices.count),
        precision=options.precision or devices.best_precision,
        keeps_last=recipe.keeps_last and not options.patience,
        may_skip_epochs=recipe.solves_head and not (options.recipe or wants_epochs),
    )
    if options.augment is not None:
        plan = replace(plan, augment=options.augment)
    if name == "paper":
        plan = replace(
            plan,
            dropout=0.2 if spec.family == "densenet" and not plan.augment else None,
            standardises_by_data=spec.weights is None and _has_small_images(spec),
        )
    remark(
        f"Training {network.name} with the {name} recipe at {spec.image.height} x "
        f"{spec.image.width}, on {devices} in {plan.precision}."
    )
    if not plan.epochs and wants_epochs:
        remark("The head recipe is solved at once. It has no epochs, callbacks or compiled loss.")
    elif hooks.compiled:
        remark("The model is compiled, so its own loss, optimiser and metrics are used.")
    return plan


def for_teaching(plan: Plan, options: Options, images: int, replicas: int) -> Plan:
    """The plan for the labelled images together with the unlabelled photos."""
    sized = _sized(_OURS[plan.name], options, images, replicas)
    figures = {
        name: vars(sized)[name] for name in ("epochs", "steps", "batch_size", "learning_rate")
    }
    # The few validation images that go with a pool could not tell the epochs apart.
    return replace(plan, keeps_last=not options.patience, **figures)


def _sized(recipe: Plan, options: Options, images: int, replicas: int) -> Plan:
    """With its batch, rate and length fitted to the options and the number of images."""
    if not recipe.epochs:
        return recipe
    accumulate = options.accumulate or 1
    batch_size = options.batch_size or _default_batch(recipe, images, replicas, accumulate)
    if batch_size % replicas:
        raise InputError(
            f"A batch of {batch_size} cannot be shared equally by {replicas} devices. "
            f"Use --batch-size {ceil(batch_size / replicas) * replicas}."
        )
    # The rate follows the images in one update: linearly for SGD, by the square root for Adam.
    growth = batch_size * accumulate / recipe.batch_size
    rate = recipe.learning_rate * (growth**0.5 if recipe.optimizer == "adamw" else growth)

    steps_per_epoch = ceil(images / (batch_size * accumulate))
    if options.epochs:
        steps = options.epochs * steps_per_epoch
    elif recipe.steps:
        steps = round(recipe.steps / growth)
    else:
        enough = min(ceil(recipe.least_steps / steps_per_epoch), recipe.epochs * _MOST_EXTRA_EPOCHS)
        steps = max(recipe.epochs, enough) * steps_per_epoch
    return replace(
        recipe,
        epochs=ceil(steps / steps_per_epoch),
        steps=steps,
        batch_size=batch_size,
        accumulate=accumulate,
        learning_rate=options.learning_rate or rate,
    )


def _default_batch(recipe: Plan, images: int, replicas: int, accumulate: int) -> int:
    if recipe.milestones:  # A published schedule counts on its own batch, whatever the devices.
        return ceil(min(recipe.batch_size / accumulate, images) / replicas) * replicas
    # Small data is better spent on more steps than on larger ones.
    return min(recipe.batch_size, max(8, images // (8 * replicas))) * replicas


def _published(spec: ModelSpec, splits: Splits, depth: int) -> Plan:
    kind = "cifar" if _has_small_images(spec) else "imagenet"
    if splits.source.startswith("tfds:svhn") and (spec.family, "svhn") in _PUBLISHED:
        kind = "svhn"
    recipe = _PUBLISHED.get((spec.family or "", kind))
    if recipe is None:
        raise InputError(
            f"No published schedule is known for a {spec.family} on {spec.image.height} x "
            f"{spec.image.width} images. Use --recipe scratch."
        )
    if recipe is _RESNET_CIFAR and depth >= 110:
        recipe = replace(recipe, gentle_first_steps=400)
    if "flip" in recipe.augment and set(splits.class_names) == set("0123456789"):
        remark("The classes look like digits, so flips are left out unless --augment names them.")
        recipe = replace(recipe, augment=tuple(a for a in recipe.augment if a != "flip"))
    return recipe
