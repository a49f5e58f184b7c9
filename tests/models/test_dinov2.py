import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import densenet_keras as dk
from densenet_keras.catalog import nearest_size
from densenet_keras.models import open_classifier
from densenet_keras.models.anatomy import replay
from densenet_keras.models.dinov2 import DINOv2
from densenet_keras.models.layers import SelfFolding
from tests.models.samples import waves

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 28, 42, 3), dtype=np.uint8)
# From transformers 5.27's Dinov2Model: every 96th of its class token and mean patch, for `waves`.
RECORDED = [-1.4144, -0.4919, 0.1992, -7.7918, -2.0055, -1.8554, 2.5631, -2.6482]


def folded(model, dtype=tf.float32):
    def call(layer, x, **_):
        if isinstance(layer, SelfFolding):
            return tf.cast(layer.folded(tf.cast(x, dtype)), tf.float32)
        return layer(x)

    signature = [tf.TensorSpec(model.input_shape)]
    return tf.function(lambda x: replay(model, x, call), signature, autograph=False)


@pytest.fixture(scope="module")
def tiny():
    model = DINOv2((1, 1), 16, 2, input_shape=PIXELS.shape[1:], classes=["a", "b", "c"])
    random = np.random.default_rng(0)
    for weight in model.weights:
        weight.assign(weight.numpy() + random.normal(0, 0.1, weight.shape))
    return model


def test_features_match_those_of_transformers():
    model = dk.create_model("dinov2-small", weights="imagenet", input_shape=(70, 112, 3))
    assert model.output_shape == (None, 768), "with no classes there is no random head"
    np.testing.assert_allclose(model(waves(70, 112))[0, ::96], RECORDED, atol=1e-3)


def test_every_form_gives_the_same_answers(tiny, tmp_path):
    tiny.save(tmp_path / "ours.keras")
    dk.to_stock_layers(tiny).save(tmp_path / "stock.keras")
    assert "densenet_keras" not in keras.saving.load_model(tmp_path / "stock.keras").to_json()
    expected = tiny(PIXELS)
    for form in (
        dk.load_model(tmp_path / "ours.keras"),
        keras.saving.load_model(tmp_path / "stock.keras"),
        folded(tiny),
    ):
        np.testing.assert_allclose(form(PIXELS.astype(np.float32)), expected, atol=1e-5)
    best = [prediction.scores[0] for prediction in dk.predict(tiny, PIXELS)]
    np.testing.assert_allclose(best, np.max(expected, axis=1), atol=1e-5)
    in_bfloat16 = folded(tiny, tf.bfloat16)(PIXELS.astype(np.float32))
    np.testing.assert_allclose(in_bfloat16, expected, atol=0.03)


def test_every_weight_has_a_gradient(tiny):
    with tf.GradientTape() as tape:
        loss = tiny(PIXELS, training=True)[:, 0]
    assert all(g is not None for g in tape.gradient(loss, tiny.trainable_weights))


def test_a_frozen_one_stays_frozen_after_saving(tmp_path):
    backbone = DINOv2((1,), 8, 2, input_shape=(14, 14, 3), include_top=False)
    backbone.trainable = False
    backbone.save(tmp_path / "a.keras")
    assert not keras.saving.load_model(tmp_path / "a.keras").trainable_weights


def test_each_block_gives_a_map_that_holds_all_its_tokens(tiny):
    maps = dk.feature_maps(tiny)
    assert {name: one.shape[1:] for name, one in maps.items()} == {
        "block1": (2, 3, 32),
        "block2": (2, 3, 32),
    }
    classifier = open_classifier(tiny)
    first, rest = classifier.cut_at(classifier.stages[0])
    np.testing.assert_allclose(rest(first(PIXELS)), classifier.body(PIXELS), atol=1e-5)


def test_a_size_that_patches_do_not_fill_is_refused_or_rounded(tiny):
    with pytest.raises(dk.InputError, match=r"multiples of 14, not 100 x 64\. Use 98 x 70"):
        DINOv2((1,), 8, 2, input_shape=(100, 64, 3))
    with pytest.raises(dk.InputError, match="Use 28 x 28"):
        open_classifier(tiny).copy(size=(32, 32))
    assert open_classifier(tiny).copy(size=(14, 56)).probabilities(waves(14, 56)).shape == (1, 3)
    assert nearest_size("dinov2-small", (100, 5)) == (98, 14)
    assert nearest_size("densenet121", (100, 5)) == (100, 5)


@pytest.mark.slow
def test_it_exports(tiny, tmp_path):
    dk.export(tiny, tmp_path)
    best = [prediction.scores[0] for prediction in dk.predict(tmp_path, PIXELS)]
    np.testing.assert_allclose(best, np.max(tiny(PIXELS), axis=1), atol=1e-5)


@pytest.mark.slow
def test_a_heat_map_lies_on_the_photo_of_its_class(shared_data):
    files = sorted((shared_data / "imagenet-sample").glob("*.JPEG"))[::25]
    photos, names = [Image.open(file).convert("RGB") for file in files], list("abcd")
    options = {"weights": "imagenet", "classes": names, "input_shape": (112, 224, 3)}
    model = dk.create_model("dinov2-small", **options)
    # A head with one photo for each class.
    features = open_classifier(model).body(np.stack([p.resize((224, 112)) for p in photos])).numpy()
    kernel = np.linalg.pinv(features - features.mean(0), 1e-4)
    model.get_layer("predictions").set_weights([kernel, -features.mean(0) @ kernel])

    halves = np.stack([photo.resize((112, 112)) for photo in photos])
    side_by_side = np.concatenate([halves, np.roll(halves, 1, axis=0)], axis=2)
    for heat_map in dk.grad_cam(model, side_by_side, names):
        assert heat_map.values[:, :8].sum() > 0.7 * heat_map.values.sum()
