"""The summary of familiar images, on simulated features and on made-up frames."""

import io

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits, load_sample_images

from densenet_keras.errors import InputError
from densenet_keras.images import read_pixels
from densenet_keras.inference.familiarity import Familiarity, shows_nothing, summarise
from densenet_keras.spec import ImageSpec

WIDTH = 128
PICTURE = np.tile(np.arange(0, 256, 32, np.uint8)[:, None], (1, 8, 1, 3))


def features(random, centres, count, spread):
    own = spread * random.lognormal(0, 0.2, (count, 1)) * random.normal(size=(count, WIDTH))
    return centres[random.integers(len(centres), size=count)] + own


def flagged(summary, rows):
    return Familiarity.of(summary, "predictions", WIDTH).is_unfamiliar(rows, PICTURE).mean()


@pytest.mark.parametrize("drawn_together", [1, 0.6])
@pytest.mark.parametrize("images", [40, 400])
def test_a_dozen_validation_images_keep_false_alarms_rare(images, drawn_together):
    """Also when training has pulled its own images closer to their classes than new ones lie."""
    alarms, caught = [], []
    for random in map(np.random.default_rng, range(10)):
        centres, others = random.exponential(size=(2, 4, WIDTH))
        train = features(random, centres, images, 0.3 * drawn_together)
        summary = summarise(train, features(random, centres, 12, 0.3))
        alarms.append(flagged(summary, features(random, centres, 1000, 0.3)))
        caught.append(flagged(summary, features(random, others, 200, 0.3)))
    assert np.mean(alarms) < 0.02 and max(alarms) < 0.06 and np.mean(caught) > 0.95


def test_the_summary_is_bounded_and_needs_a_few_images():
    random = np.random.default_rng(0)
    rows, none = random.random((8000, WIDTH)), np.zeros((0, WIDTH))
    assert len(summarise(rows, none)) < len(summarise(rows[:256], none)) + 20
    assert Familiarity.of(summarise(rows[:24], none), "head", WIDTH).directions.shape[1] == 3
    assert summarise(rows[:7], rows[7:20]) == ""


def test_each_exit_has_its_own_summary():
    rows = np.random.default_rng(0).random((40, 24))
    summary = summarise([rows[:, :8], rows], [rows[:0, :8], rows[:0]])
    assert Familiarity.of(summary, "exit1", 8) and Familiarity.of(summary, "exit2", 24)
    assert Familiarity.of(summary, "exit1", 24) is None
    with pytest.raises(InputError, match="damaged"):
        Familiarity.of(summary[:-9], "exit2", 24)


def as_jpeg(pixels):
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
        file := io.BytesIO(), "JPEG", quality=85
    )
    return file.getvalue()


@pytest.mark.parametrize("spec", [ImageSpec(32, 32), ImageSpec(224, 224), ImageSpec(128, 96)])
def test_blank_and_noise_frames_show_nothing_and_pictures_do(spec):
    random = np.random.default_rng(0)
    frames = [np.full((50, 60, 3), colour) for colour in (0, 255, (30, 120, 30))]
    frames += [
        random.normal(level, noise, (480, 640, 3)) for level in (4, 128) for noise in (2, 30)
    ]
    frames += [
        random.integers(0, 256, shape) for shape in [(200, 200), (224, 224, 3), (900, 900, 3)]
    ]
    sources = [*map(as_jpeg, frames), *(one.clip(0, 255).astype(np.uint8) for one in frames)]
    assert shows_nothing(np.stack([read_pixels(one, spec) for one in sources])).all()

    photos = load_sample_images().images
    stripes = np.tile(np.array([0, 255], np.uint8), (spec.height, spec.width // 2))
    pictures = [*photos, photos[0] // 16, stripes, (15 * load_digits().images[0]).astype(np.uint8)]
    assert not shows_nothing(np.stack([read_pixels(one, spec) for one in pictures])).any()
