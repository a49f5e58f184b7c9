import keras
import numpy as np
import pytest
from keras.applications.densenet import preprocess_input
from keras.src.applications.densenet import DenseNet

import densenet_keras as dk
from tests.support import randomise

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), dtype=np.uint8)
NAMES = ["a", "b", "c"]


def theirs(**options):
    return randomise(DenseNet([1, 2, 1, 1], weights=None, input_shape=(32, 32, 3), **options))


def with_own_head(first_step):
    images = keras.Input((32, 32, 3))
    x = theirs(include_top=False, pooling="avg")(first_step(images))
    x = keras.layers.Dropout(0.5)(keras.layers.Dense(8, "relu")(x))
    return keras.Model(images, keras.layers.Dense(3, "softmax")(x))


@pytest.mark.slow
def test_a_model_fed_by_preprocess_input_converts_and_exports(tmp_path):
    original = theirs(classes=3)
    expected = original(preprocess_input(PIXELS.astype(np.float32)))
    converted = dk.from_keras_applications(original, NAMES)
    np.testing.assert_allclose(converted(PIXELS), expected, atol=1e-5)

    dk.export(converted, tmp_path)
    for prediction, row in zip(dk.predict(tmp_path, PIXELS), np.array(expected), strict=True):
        assert prediction.classes[0] == NAMES[row.argmax()]
        assert prediction.scores[0] == pytest.approx(row.max(), abs=1e-4)


@pytest.mark.parametrize("scaling", [preprocess_input, keras.layers.Rescaling(1 / 127.5, -1)])
def test_a_model_that_scales_its_own_input_keeps_its_outputs(scaling, tmp_path):
    original = with_own_head(scaling)
    dk.from_keras_applications(original, NAMES).save(tmp_path / "a.keras")
    np.testing.assert_allclose(
        dk.load_model(tmp_path / "a.keras")(PIXELS), original(PIXELS), atol=1e-5
    )


def test_steps_that_cannot_be_carried_over_are_refused():
    with pytest.raises(dk.InputError, match="does more than scale"):
        dk.from_keras_applications(with_own_head(lambda images: images[..., ::-1]))


def test_an_unconverted_model_is_refused_with_the_remedy():
    with pytest.raises(dk.InputError, match="from_keras_applications"):
        dk.predict(theirs(classes=3), PIXELS)
