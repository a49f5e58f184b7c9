from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

from densenet_keras.runs.options import Options, Plan
from densenet_keras.spec import ImageSpec, LabelSpec, ModelSpec
from densenet_keras.training.augmentation import _STEPS, Augmentation
from densenet_keras.training.hooks import Hooks
from densenet_keras.training.optimizer import FusedOptimizer
from densenet_keras.training.recipes import choose, plan_for

SPEC = ModelSpec(ImageSpec(32, 32), LabelSpec(("a", "b")), family="densenet")


def plan(name, spec=SPEC, source="folder", classes="ab", replicas=1, depth=2, **options):
    splits = SimpleNamespace(source=source, class_names=list(classes), train=range(50_000))
    network = keras.Sequential([keras.layers.Conv2D(1, 1) for _ in range(depth - 1)])
    classifier = SimpleNamespace(spec=spec, network=network)
    devices = SimpleNamespace(count=replicas, best_precision="float32")
    return plan_for(name, Options(**options), classifier, splits, devices, Hooks())


PUBLISHED = {"weights": "densenet121.tv_in1k"}


@pytest.mark.parametrize(
    ("changes", "images", "options", "on_cpu", "on_gpu"),
    [
        ({}, 500, {}, "scratch", "scratch"),
        (PUBLISHED, 800, {}, "fast", "full"),
        (PUBLISHED, 799, {"seed": 1}, "light", "full"),
        (PUBLISHED, 500, {"learning_rate": 1e-4}, "fast", "full"),
        (PUBLISHED, 500, {"unlabelled": ("photos",)}, "fast", "full"),
        ({"weights": "trained"}, 500, {}, "fast", "full"),
        ({"weights": "resnet18.a1_in1k", "family": "resnet"}, 500, {}, "fast", "full"),
        ({"weights": "dinov2-small", "family": "dinov2"}, 500, {}, "head", "head"),
    ],
)
def test_default_recipes(changes, images, options, on_cpu, on_gpu):
    classifier = SimpleNamespace(spec=replace(SPEC, **changes))
    chosen = [
        choose(Options(**options), classifier, images, SimpleNamespace(on_gpu=gpu), Hooks())
        for gpu in (False, True)
    ]
    assert chosen == [on_cpu, on_gpu]


def test_patience_keeps_the_best_epoch_of_a_recipe_that_would_keep_the_last():
    assert plan("light").keeps_last
    assert not plan("light", patience=2).keeps_last


@pytest.mark.parametrize("name", ["head", "light", "fast", "full", "scratch"])
def test_no_default_mirrors_images(name):
    assert not {"flip", "vflip"} & set(plan(name).augment)


def test_densenet_on_cifar_as_published():
    recipe = plan("paper")
    assert (recipe.epochs, recipe.batch_size, recipe.learning_rate) == (300, 64, 0.1)
    assert (recipe.optimizer, recipe.weight_decay, recipe.dropout) == ("nesterov", 1e-4, None)
    factors = [recipe.rate_factor(782 * epoch) for epoch in (0, 149, 150, 224, 225)]
    assert factors == pytest.approx([1, 1, 0.1, 0.1, 0.01])


def test_digits_are_not_flipped():
    svhn = plan("paper", source="tfds:svhn_cropped")
    assert (svhn.epochs, svhn.augment, svhn.dropout) == (40, (), 0.2)
    assert plan("paper", classes="0123456789").augment == ("shift",)


def test_resnet_110_as_published():
    recipe = plan("paper", replace(SPEC, family="resnet"), depth=110)
    assert (recipe.steps, recipe.batch_size, recipe.optimizer) == (64_000, 128, "momentum")
    factors = [recipe.rate_factor(step) for step in (399, 400, 31_999, 32_000, 48_000)]
    assert factors == pytest.approx([0.1, 1, 1, 0.1, 0.01])


def test_the_rate_follows_the_global_batch():
    one, four = plan("full"), plan("full", replicas=4)
    assert (four.batch_size, four.learning_rate) == (4 * one.batch_size, 2 * one.learning_rate)
    assert plan("paper", batch_size=64, accumulate=2).learning_rate == 0.2
    assert plan("paper", batch_size=256, learning_rate=0.05).learning_rate == 0.05


def after_three_steps(optimizer, between=lambda step: None):
    weight = keras.Variable([[1.0, -2.0]])
    optimizer.build([weight])
    for step in range(3):
        between(step)
        optimizer.apply([tf.constant([[0.5, 0.25]]) * (step + 1)], [weight])
    return weight.numpy()


def test_sgd_is_torchs():
    weight, velocity = np.array([[1.0, -2.0]]), 0
    factors = (1, 1, 0.1)
    for step, factor in enumerate(factors):
        gradient = np.array([[0.5, 0.25]]) * (step + 1) + 0.01 * weight
        velocity = 0.9 * velocity + gradient
        weight = weight - 0.1 * factor * (gradient + 0.9 * velocity)
    ours = FusedOptimizer(Plan("paper", 1, 1, 0.1, "nesterov", 0.01))
    result = after_three_steps(ours, lambda step: ours.factor.assign(factors[step]))
    np.testing.assert_allclose(result, weight, rtol=1e-5)


def test_adamw_is_kerass():
    ours = after_three_steps(FusedOptimizer(Plan("full", 1, 1, 0.1, "adamw", 0.05)))
    theirs = after_three_steps(keras.optimizers.AdamW(0.1, weight_decay=0.05))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize("name", _STEPS)
def test_each_augmentation_varies_the_image_by_its_seed_alone(name):
    pixels = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
    pixels.flags.writeable = False
    augment = Augmentation([name], (24, 40), fill=np.array([120.0]))
    results = [augment(pixels, np.random.default_rng(seed)) for seed in (0, *range(8))]
    assert {(result.shape, result.dtype) for result in results} == {(pixels.shape, pixels.dtype)}
    assert np.array_equal(results[0], results[1])
    assert len({result.tobytes() for result in results}) > 1
