"""What a Keras user brings to `fine_tune`: callbacks, `compile`, layers and heads of their own."""

import random

import keras
import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.models import open_classifier
from tests.support import pretrained_model, tiny_model

SHORT = {"epochs": 2, "batch_size": 32}
PIXELS = np.full((2, 32, 32, 3), (200, 60, 60), np.uint8)


def with_head(*head):
    backbone = tiny_model(include_top=False, pooling="avg")
    return keras.Sequential([keras.Input((32, 32, 3)), backbone, *head])


def test_the_usual_callbacks_and_a_compiled_model(photos, tmp_path):
    targets, seen = [], []

    def doubled(labels, outputs):
        targets.append(labels.shape.rank)
        return 2 * keras.losses.sparse_categorical_crossentropy(labels, outputs)

    model = pretrained_model()
    top_two = keras.metrics.SparseTopKCategoricalAccuracy(2, name="top2")
    model.compile(keras.optimizers.SGD(0.0123), doubled, metrics=["accuracy", top_two])
    callbacks = [
        keras.callbacks.EarlyStopping("val_accuracy", min_delta=2, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", "val_top2", save_best_only=True),
        keras.callbacks.ReduceLROnPlateau("val_accuracy"),
        keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: seen.append(model.get_weights()[-1])
        ),
    ]
    run = dk.fine_tune(model, photos, epochs=5, batch_size=32, callbacks=callbacks)

    epochs = [record for record in run.history if record["phase"] == "training"]
    assert [record["learning_rate"] for record in epochs] == pytest.approx([0.0123] * 2)
    assert {"accuracy", "top2", "val_accuracy", "val_top2"} <= epochs[0].keys()
    assert targets[-1] == 1, "the loss got class indices"
    assert run.best_epoch in (0, 1)
    assert not np.array_equal(*seen), "the user's own model kept up with the epochs"
    assert dk.class_names_of(tmp_path / "best.keras") == ["blue", "green", "red"]


def test_a_compiled_loss_is_the_one_that_is_trained(photos):
    model = tiny_model()
    model.compile("adam", lambda marks, outputs: 7 + 0 * keras.ops.sum(marks * outputs, axis=1))
    run = dk.fine_tune(model, photos, recipe="scratch", epochs=1)
    assert run.history[0]["loss"] == pytest.approx(7)


def test_keras_layers_augment_and_the_callers_generators_are_left_alone(photos):
    class Blank(keras.Layer):
        def call(self, images, training=False):
            return images * 0 if training else images

    random.seed(5), np.random.seed(5)
    expected = random.random(), np.random.rand()
    model, layers = pretrained_model(), [keras.layers.RandomFlip(), Blank()]
    random.seed(5), np.random.seed(5)
    run = dk.fine_tune(model, photos, augment=["shift", *layers], **SHORT)
    assert (random.random(), np.random.rand()) == expected
    losses = [record["loss"] for record in run.history if "loss" in record]
    assert min(losses) > 1.05, "blank images say nothing of three classes"


def test_one_sigmoid_stands_for_two_classes(photos, tmp_path):
    data = dk.load_dataset(photos, exclude="*/green/*")
    model = with_head(keras.layers.Dense(1, "sigmoid"))
    model.compile("adam", "binary_crossentropy")
    assert dk.fine_tune(model, data, **SHORT).evaluation.accuracy > 0.9
    (prediction, _) = dk.predict(model, PIXELS)
    assert prediction.classes == ("red", "blue")
    assert prediction.scores[0] == pytest.approx(float(model(PIXELS)[0, 0]), abs=1e-4)


@pytest.mark.parametrize(
    ("head", "loss"), [((1, None), None), ((4, None), "mse"), ((3, "tanh"), None)]
)
def test_a_regression_is_refused(head, loss, tmp_path):
    model = with_head(keras.layers.Dense(*head))
    if loss:
        model.compile("adam", loss)
    for use in (lambda: dk.predict(model, PIXELS), lambda: dk.export(model, tmp_path)):
        with pytest.raises(dk.InputError, match="looks like a regression"):
            use()


def test_loaded_weights_are_not_trained_as_if_random(photos, tmp_path):
    tiny_model().save_weights(tmp_path / "tiny.weights.h5")
    model = dk.create_model("densenet-bc-10-8", classes=3)
    model.load_weights(tmp_path / "tiny.weights.h5")
    assert dk.fine_tune(model, photos).settings["recipe"]["name"] == "fast"


def test_a_copy_answers_alike_and_shares_no_variable():
    model = with_head(keras.layers.Lambda(lambda x: 2 * x), keras.layers.Dense(3, "softmax"))
    model.layers[0].trainable = False
    original = open_classifier(model)
    copy = original.copy()
    np.testing.assert_array_equal(copy.probabilities(PIXELS), original.probabilities(PIXELS))
    assert not {id(w) for w in model.weights} & {id(w) for w in copy.network.weights}
    assert len(copy.network.trainable_weights) == 2
    assert original.copy((40, 64), list("abcd")).network.output_shape == (None, 4)


def test_an_export_named_like_a_network_is_not_that_network(tmp_path, monkeypatch):
    (tmp_path / "resnet50/1").mkdir(parents=True)
    (tmp_path / "resnet50/1/saved_model.pb").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(dk.InputError, match="is an export"):
        dk.grad_cam("resnet50", PIXELS)
