from dataclasses import replace

import keras
import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.images import read_pixels
from densenet_keras.images.listing import is_heat_map
from densenet_keras.models import open_classifier
from densenet_keras.report import HeatMap
from densenet_keras.spec import ImageSpec
from tests.images.samples import deep_picture, encode
from tests.report.samples import guesses, red_in_the_top_right, with_head_on_every_block
from tests.support import run_cli


def finding_red(model):
    """The model, with a head whose first class is a red patch and whose others are none."""
    classifier = open_classifier(model).at_exit()
    side = classifier.spec.image.height
    grey = np.random.default_rng(1).integers(60, 180, (4, side, side, 3)).astype("float32")
    red = grey.copy()
    red[:, side // 3 : -side // 3, side // 3 : -side // 3] = (220, 40, 40)
    gain = np.mean(classifier.body(red) - classifier.body(grey), axis=0)
    kernel = np.zeros((len(gain), len(classifier.spec.labels.names)), "float32")
    kernel[:, 0] = gain / np.linalg.norm(gain)
    classifier.set_head_weights(classifier.head, kernel, np.zeros(kernel.shape[1]))
    return model


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    return finding_red(dk.create_model("densenet-bc-10-8", classes=("red", "other")))


def hottest(heat_map):
    """Where the drawing is brightest on a black copy of the photo, as fractions (down, across)."""
    black = np.zeros_like(np.asarray(heat_map.draw()))
    drawn = np.asarray(replace(heat_map, source=black).draw()).sum(axis=2)
    return np.argwhere(drawn == drawn.max()).mean(axis=0) / drawn.shape


def test_the_heat_map_finds_evidence_in_a_corner_of_a_rotated_photo(model):
    on_its_side = encode(np.rot90(red_in_the_top_right()), "JPEG", orientation=6)
    (heat_map,) = dk.grad_cam(model, on_its_side, "red")
    down, across = hottest(heat_map)
    assert heat_map.draw().size == (200, 120) and heat_map.draw(50).size == (50, 30)
    assert down < 1 / 3 and across > 2 / 3


def test_the_heat_map_of_a_cropping_model_covers_only_what_it_saw(model):
    cropping = open_classifier(model).copy()
    cropping = cropping.store(replace(cropping.spec, image=ImageSpec(32, 32, crop=1.0)))
    photo = red_in_the_top_right()
    (heat_map,) = dk.grad_cam(cropping, photo, "red")
    changed = np.flatnonzero((np.asarray(heat_map.draw()) != photo).any(axis=(0, 2)))
    assert (changed[0], changed[-1]) == pytest.approx((40, 159), abs=3)
    assert hottest(heat_map)[1] == pytest.approx(0.73, abs=0.07)


def under_a_users_head(name, pooling, units, activation):
    backbone = dk.create_model(name, include_top=False, pooling=pooling)
    head = keras.layers.Dense(units, activation)
    model = keras.Sequential([keras.Input((32, 32, 3)), backbone, head])
    dk.name_classes(model, ["red", "other"])
    return model


@pytest.mark.parametrize(
    ("build", "side"),
    [
        (lambda: under_a_users_head("resnet-8", "max", 2, "softmax"), 8),
        (lambda: under_a_users_head("plain-8", "avg", 1, "sigmoid"), 8),
        (lambda: with_head_on_every_block(dk.create_model("densenet-bc-10-8")), 8),
        (lambda: dk.create_model("msdnet-1-1", classes=3), 8),
    ],
    ids=["max pooling", "one output", "several blocks", "exits"],
)
def test_every_kind_of_model_is_explained_at_its_last_maps(build, side):
    keras.utils.set_random_seed(0)
    classifier, photo = open_classifier(finding_red(build())), red_in_the_top_right()
    (heat_map,) = dk.grad_cam(classifier.network, photo, classifier.spec.labels.names[0])
    down, across = hottest(heat_map)
    assert heat_map.values.shape == (side, side)
    assert down < 1 / 2 < across
    expected = classifier.probabilities(read_pixels(photo, heat_map.seen_as)[None])[0, 0]
    assert heat_map.score == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_a_class_token_does_not_wash_out_the_map():
    base = dk.create_model("dinov2-small", classes=2, input_shape=(42, 42, 3))
    photo, head = red_in_the_top_right(42, 42), open_classifier(base).head
    maps = keras.Model(base.input, dk.feature_maps(base)["block4"])(photo[None]).numpy()[0]
    token, patches = np.split(maps, 2, axis=-1)
    towards_corner = patches[0, -1] - patches.mean((0, 1))
    column = np.r_[100 * token[0, 0], towards_corner]
    head.set_weights([np.stack([column, -column], axis=1), np.zeros(2)])
    expected = np.maximum(patches @ towards_corner, 0)
    values = dk.grad_cam(base, photo, "0")[0].values
    np.testing.assert_allclose(values, expected / expected.max(), atol=1e-3)


def test_a_deep_photo_is_drawn_as_the_model_sees_it():
    photo, values = encode(deep_picture()[..., 0], "PNG"), np.zeros((2, 2), "float32")
    deep = HeatMap("", "", 1, values, photo, ImageSpec(8, 8, white=4095))
    plain = replace(deep, source=(deep_picture() >> 4).astype(np.uint8))
    assert deep.draw() == plain.draw()


def test_class_names_must_be_the_models_and_one_for_each_image(model):
    with pytest.raises(dk.InputError, match="no class"):
        dk.grad_cam(model, red_in_the_top_right(), "blue")
    with pytest.raises(dk.InputError, match="1 images but 2 class names"):
        dk.grad_cam(model, red_in_the_top_right(), ["red", "other"])


def test_mistakes_in_a_report_get_heat_maps_unless_their_photo_is_gone(model, tmp_path):
    result = guesses(["red", "other"], images=60)
    worst, *others = dk.mistakes(result)[:12]
    photo = red_in_the_top_right()
    result = replace(result, source=lambda row: "gone.jpg" if row == worst.row else photo)
    dk.write_report(result, tmp_path / "report.html", model)
    assert (tmp_path / "report.html").read_text().count('alt="Its heat map"') == len(others) > 0


@pytest.mark.slow
def test_explain_draws_every_readable_image_and_overwrites_none(model, photos, tmp_path):
    model.save(tmp_path / "model.keras")
    images = [photos / "test/red/0.jpg", "missing.jpg", photos / "test/blue/0.jpg"]
    out = tmp_path / "why"
    result = run_cli("explain", tmp_path / "model.keras", *images, "--out", out, "--class", "red")
    assert result.returncode == 2
    assert [line.split()[1] for line in result.stdout.splitlines()] == ["red", "error:", "red"]
    assert {file.name for file in out.iterdir()} == {"0-gradcam.png", "0-gradcam-2.png"}
    assert all(is_heat_map(file.name) for file in out.iterdir()) and not is_heat_map("0.png")
