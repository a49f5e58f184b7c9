"""Equalising, the choice of images, and the verdict."""

import shutil

import keras
import numpy as np
import pytest
from keras import layers

import densenet_keras as dk
from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.exporting.fitting_images import int8_images
from densenet_keras.exporting.formats import writing
from densenet_keras.exporting.formats.equalising import equalised
from densenet_keras.exporting.formats.int8_verdict import Verdict
from densenet_keras.inference.runtime import open_runtime
from densenet_keras.models import open_classifier
from densenet_keras.spec import LabelSpec
from densenet_keras.task import Task
from tests.formats.support import familiar_with_photos, probes, with_nearest_mean_head
from tests.support import COLOURS, tiny_model

PAIR = Task.of(LabelSpec(("a", "b")))
TAGS = Task.of(LabelSpec(tuple("abcdefghij"), (0.5,) * 10))


@pytest.fixture(scope="module")
def uneven(photos):
    """A model that tells the colours apart, with a stem channel 3,000 times the others' size."""
    model = with_nearest_mean_head(tiny_model(), dk.load_dataset(photos).train)
    stem, block = model.get_layer("stem_conv"), model.get_layer("block1")
    stem.kernel.assign(stem.kernel * np.where(np.arange(stem.filters) == 0, 3e3, 1))
    for norm in (block.norms[0], block.norms[-1]):
        factors = np.where(np.arange(norm.gamma.shape[0]) == 0, 3e3, 1)
        norm.moving_mean.assign(norm.moving_mean * factors)
        norm.moving_variance.assign(norm.moving_variance * factors**2)
    return familiar_with_photos(model)


@pytest.mark.slow
def test_int8_keeps_the_accuracy_of_uneven_channels(uneven, photos, format, tmp_path, capfd):
    version = dk.export(uneven, tmp_path, format=format, int8=True, data=photos)
    printed = capfd.readouterr()
    assert "validation images: accuracy" in printed.err and not printed.out
    assert dk.evaluate(version, photos).accuracy >= dk.evaluate(uneven, photos).accuracy > 0.8
    assert open_runtime(version).from_pixels(probes())["unfamiliar"][2:].all()


@pytest.mark.slow
def test_a_multi_label_export_reports_its_auroc(uneven, photos, tmp_path, capfd):
    tagger = tiny_model(classifier_activation="sigmoid")
    tagger.set_weights(uneven.get_weights())
    version = dk.export(tagger, tmp_path, int8=True, data=photos)
    assert "mean AUROC" in capfd.readouterr().err
    assert len(dk.predict(version, photos / "test/red/0.jpg")[0].selected) == 3


@pytest.mark.slow
def test_a_real_loss_is_refused_with_the_figures(uneven, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "equalised", lambda classifier: classifier)
    with pytest.raises(DenseNetKerasError, match=r"more than a point.* accuracy .*%, against"):
        dk.export(uneven, tmp_path / "out", int8=True, data=photos)
    assert not (tmp_path / "out").exists()


def test_equalising_spares_maps_that_have_other_readers():
    backbone, shared = tiny_model(), layers.BatchNormalization()
    stem, transition = (backbone.get_layer(name).output for name in ("stem_conv", "transition1"))
    branches = [stem, *(shared(layers.Conv2D(4, 1)(transition)) for _ in range(2))]
    pooled = [layers.GlobalAveragePooling2D()(x) for x in branches]
    joined = layers.Concatenate()([*pooled, backbone.layers[-1].input])
    model = keras.Model(backbone.input, layers.Dense(3, "softmax")(joined))
    pixels = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    weights, classifier = model.get_weights(), open_classifier(model)
    even = equalised(classifier)
    assert not all(map(np.array_equal, weights, even.network.get_weights(), strict=True))
    np.testing.assert_allclose(
        *(one.probabilities(pixels) for one in (even, classifier)), atol=1e-5
    )
    assert all(map(np.array_equal, weights, model.get_weights(), strict=True))


@pytest.mark.parametrize("names", [tuple(COLOURS), ("cat", "dog")])
def test_judging_is_apart_from_calibration_and_from_the_test(photos, names):
    images = int8_images(open_classifier(tiny_model(names)), photos)
    calibration, judging = set(images.calibration.names), set(images.judging.names)
    assert calibration and judging and not calibration & judging
    assert calibration | judging == set(map(str, photos.glob("train/*/*")))
    assert images.labelled == ("red" in names)


def test_a_flat_folder_needs_enough_readable_photos(models, photos, tmp_path):
    classifier = open_classifier(models["single"])
    folder = shutil.copytree(photos / "train/red", tmp_path / "red")
    (folder / "bad.jpg").write_text("not an image")
    images = int8_images(classifier, folder)
    assert (len(images.calibration), len(images.judging), images.labelled) == (12, 12, False)
    with pytest.raises(InputError, match="at least 20 images"):
        int8_images(classifier, photos / "test/red")


def verdict(images, lost, sureness, labelled=True):
    """`lost` right answers, which had the probability `sureness`, turn wrong."""
    before = np.tile([0.99, 0.01], (images, 1))
    before[:lost] = sureness, 1 - sureness
    after = np.concatenate([before[:lost, ::-1], before[lost:]])
    return Verdict(PAIR, before, after, np.zeros(images, int) if labelled else None)


@pytest.mark.parametrize(
    ("case", "passes"),
    [
        ((100, 2, 0.55), True),
        ((100, 1, 0.99), True),
        ((10, 1, 0.99), True),
        ((2000, 20, 0.55), True),
        ((100, 8, 0.52, False), True),
        ((100, 2, 0.95), False),
        ((100, 5, 0.51), False),
        ((2000, 22, 0.55), False),
        ((100, 2, 0.95, False), False),
        ((100, 40, 0.501, False), False),
    ],
)
def test_chance_is_forgiven_and_a_loss_is_not(case, passes):
    assert verdict(*case).passes == passes


def test_multi_label_models_are_judged_by_ranking_and_by_selection():
    random = np.random.default_rng(0)
    truth = (random.random((100, 10)) < 0.2).astype(np.float32)
    timid, sure = 0.2 + 0.1 * truth, 0.05 + 0.9 * truth
    assert Verdict(TAGS, timid, timid + random.normal(0, 0.01, truth.shape), truth).passes
    two = Task.of(LabelSpec(("a", "b"), (0.5, 0.5)))
    blurred = timid + random.normal(0, 0.06, truth.shape)
    shuffled = Verdict(two, timid[:, :2], blurred[:, :2], truth[:, :2])
    assert not shuffled.passes and "mean AUROC" in str(shuffled)
    assert not Verdict(TAGS, sure, np.where(np.arange(100)[:, None] < 4, 0.05, sure)).passes


@pytest.mark.exhaustive
def test_the_weights_that_stock_int8_ruins(shared_data, tmp_path):
    photos = shared_data / "imagenet-sample"
    version = dk.export("densenet121.ra_in1k", tmp_path, int8=True, data=photos)
    reference = np.load(shared_data / "timm-reference.npz")
    names = dk.class_names_of("densenet121")
    wanted = [names[best] for best in reference["densenet121.ra_in1k/top5"][:, 0]]
    got = [one.classes[0] for one in dk.predict(version, [photos / f for f in reference["files"]])]
    assert np.mean(np.equal(got, wanted)) >= 0.94
