import re
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import densenet_keras as dk
from densenet_keras.models import open_classifier
from tests.support import randomise, tiny_model

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), dtype=np.uint8)


def tiers(names, quick, slow):
    """Each name as a test's parameter. Those that are neither quick nor slow are exhaustive."""
    marks = dict.fromkeys(quick, ()) | dict.fromkeys(slow, pytest.mark.slow)
    return [pytest.param(name, marks=marks.get(name, pytest.mark.exhaustive)) for name in names]


PRESETS = {preset.name: preset for preset in dk.list_models()}


@pytest.mark.parametrize(
    "name",
    tiers(
        PRESETS,
        quick=["densenet-bc-40-12", "resnet-20"],
        slow=["densenet121", "dinov2-small", "msdnet-budgeted"],
    ),
)
def test_the_table_of_presets_matches_the_built_models(name):
    model, preset = dk.create_model(name), PRESETS[name]
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == preset.parameters
    assert dk.multiply_adds(model) == preset.multiply_adds


@pytest.mark.parametrize(
    "name",
    tiers(
        [
            "densenet-7-4",
            "densenet-b-10-4",
            "densenet-c-7-4",
            "densenet-bc-10-4",
            "resnet-8",
            "plain-8",
            "preact-resnet-8",
            "wide-resnet-10-2",
            "stochastic-resnet-8",
            "highway-8",
            "fractalnet-10",
        ],
        quick=["densenet-bc-10-4"],
        slow=[
            "densenet-7-4",
            "stochastic-resnet-8",
            "wide-resnet-10-2",
            "highway-8",
            "fractalnet-10",
        ],
    ),
)
def test_each_family_trains_saves_copies_and_folds(name, tmp_path):
    narrow = {"filters": (4, 8)} if name.startswith("fractal") else {}
    model = randomise(dk.create_model(name, classes=4, **narrow))
    before = model.get_layer("predictions").kernel.numpy()
    model.compile("sgd", "sparse_categorical_crossentropy")
    model.train_on_batch(PIXELS, np.arange(3))
    assert not np.array_equal(before, model.get_layer("predictions").kernel)

    expected = model(PIXELS).numpy()
    model.save(tmp_path / "model.keras")
    for copy in (dk.load_model(tmp_path / "model.keras"), dk.to_stock_layers(model)):
        np.testing.assert_allclose(copy(PIXELS), expected, atol=1e-4)
    folded = [prediction.scores for prediction in dk.predict(model, PIXELS)]
    np.testing.assert_allclose(folded, -np.sort(-expected), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("densenet-bc-41-12", "Use 40 or 46"),
        ("densenet-41-12", "Use 40 or 43"),
        ("densenet-bc-2-12", "Use 10"),
        ("resnet-21", "Use 20 or 26"),
        ("densenet122", "Did you mean densenet121"),
        ("densenet-bc-40-0", "at least 1"),
        ("densenet-bc-600004-12", "past the limit"),
    ],
)
def test_impossible_names_get_the_nearest_valid_ones(name, message):
    with pytest.raises(dk.InputError, match=message):
        dk.create_model(name)


def test_the_arguments_of_keras_applications():
    def build(**options):
        return dk.DenseNet((1, 1, 1, 1), 4, **options)

    assert build(include_top=False).output_shape == (None, None, None, 8)
    assert build(include_top=False, pooling="max").output_shape == (None, 8)
    backbone = build(include_top=False, input_shape=(64, 96, 1))
    sizes = {name: maps.shape[1:3] for name, maps in dk.feature_maps(backbone).items()}
    assert sizes == {"block1": (16, 24), "block2": (8, 12), "block3": (4, 6), "block4": (2, 3)}
    with pytest.raises(dk.InputError, match="at least 32 x 32"):
        build(input_shape=(16, 16, 3))
    with pytest.raises(dk.InputError, match="one for each channel"):
        build(mean=(1, 2))


def test_one_image_alone_gets_what_it_gets_in_a_batch():
    model = tiny_model()
    any_batch = tf.function(model, input_signature=[tf.TensorSpec((None, 32, 32, 3), tf.uint8)])
    for call in (model, any_batch):
        np.testing.assert_allclose(call(PIXELS[:1]), call(PIXELS)[:1], atol=1e-5)


def test_a_grey_non_square_model_predicts_colour_photos(photos):
    model = tiny_model(input_shape=(24, 40, 1))
    assert sum(dk.predict(model, photos / "test/red/0.jpg")[0].scores) == pytest.approx(1)


@pytest.mark.slow
def test_our_backbone_under_a_users_head_fits_saves_and_predicts(tmp_path):
    backbone = dk.create_model("densenet-bc-10-4", include_top=False, pooling="avg")
    backbone.trainable = False
    frozen = backbone.get_weights()
    own = [
        keras.layers.RandomFlip(),
        backbone,
        keras.layers.Dense(6, "relu"),
        keras.layers.Dense(3),
    ]
    model = keras.Sequential([keras.Input((32, 32, 3)), *own, keras.layers.Softmax()])
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(PIXELS, np.arange(3), batch_size=2, verbose=0)
    assert all(map(np.array_equal, frozen, backbone.get_weights(), strict=True))

    model.save(tmp_path / "own.keras")
    best = [prediction.scores[0] for prediction in dk.predict(tmp_path / "own.keras", PIXELS)]
    np.testing.assert_allclose(best, np.max(model(PIXELS, training=False), axis=1), atol=1e-5)


@pytest.mark.slow
def test_saved_models_open_in_a_fresh_process(tmp_path):
    model = tiny_model()
    model.save(tmp_path / "ours.keras")
    dk.to_stock_layers(model).save(tmp_path / "stock.keras")
    program = """
import keras, numpy as np
stock = keras.saving.load_model("stock.keras")
import densenet_keras.models
ours = keras.saving.load_model("ours.keras")
pixels = np.full((1, 32, 32, 3), 90.0)
print(np.allclose(ours(pixels), stock(pixels), atol=1e-5))
print(*densenet_keras.class_names_of(ours))
"""
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.split() == ["True", "blue", "green", "red"], result.stderr


def test_a_model_from_a_newer_release_is_refused(tmp_path):
    tiny_model().save(tmp_path / "now.keras")
    with (
        zipfile.ZipFile(tmp_path / "now.keras") as now,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        for name in now.namelist():
            later = re.sub(rb'"format_version": \d+', b'"format_version": 99', now.read(name))
            new.writestr(name, later)
    with pytest.raises(dk.InputError, match=r"format version 99.*Upgrade"):
        dk.load_model(tmp_path / "new.keras")


def test_loading_runs_no_code_from_the_file(tmp_path):
    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x)]).save(
        tmp_path / "a.keras"
    )
    with pytest.raises(dk.InputError, match="Lambda"):
        dk.load_model(tmp_path / "a.keras")


def test_class_names_that_keras_might_misread_survive_saving(tmp_path):
    names = ("1", "class_name", "猫", "<b>")
    tiny_model(classes=names).save(tmp_path / "a.keras")
    assert dk.class_names_of(tmp_path / "a.keras") == list(names)


@pytest.mark.parametrize("changes", [{}, {"size": (16, 24), "class_names": ["a", "b"]}])
def test_a_sequential_model_over_a_backbone_can_be_remade(changes):
    options = {"include_top": False, "pooling": "avg", "input_shape": (32, 32, 3)}
    backbone = dk.create_model("densenet-bc-10-8", **options)
    backbone.trainable = False
    head = keras.layers.Dense(3, "softmax")
    model = keras.Sequential([keras.Input((32, 32, 3)), backbone, head])
    remade = open_classifier(model).copy(**changes).network
    assert len(remade.trainable_weights) == 2
    assert len(dk.predict(remade, PIXELS[0])[0].classes) == remade.output_shape[-1]


@pytest.mark.parametrize(
    "name",
    [
        "densenet-bc-10-8",
        pytest.param("highway-8", marks=pytest.mark.slow),
        pytest.param("msdnet-1-1", marks=pytest.mark.slow),
    ],
)
def test_a_frozen_backbone_and_class_names_survive_saving(name, tmp_path):
    backbone = dk.create_model(name, include_top=False, pooling="avg")
    backbone.trainable = False
    model = keras.Sequential([keras.Input((32, 32, 3)), backbone, keras.layers.Dense(2)])
    with pytest.raises(dk.InputError, match="has 2 outputs"):
        dk.name_classes(model, ["cat", "dog", "fox"])
    dk.name_classes(model, ["cat", "dog"])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert len(loaded.trainable_weights) == 2
    assert dk.class_names_of(loaded) == ["cat", "dog"]
