"""Every kind of model converts, and each file describes itself."""

import json
import re
import shutil
import sys
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import densenet_keras as dk
from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.images import read_pixels
from densenet_keras.inference.graphs import Graphs
from densenet_keras.inference.runtime import open_runtime
from densenet_keras.inference.runtime.extras import import_extra
from densenet_keras.locations import MODEL_FILES
from densenet_keras.models import open_classifier
from densenet_keras.spec import ModelSpec
from tests.formats.support import blobs
from tests.serving.support import ROOT, photo
from tests.support import randomise, tiny_model


def with_head(*head):
    backbone = tiny_model(include_top=False, input_shape=(32, 32, 3))
    ending = [layers.GlobalAveragePooling2D(), layers.Dense(4, "softmax")]
    return keras.Sequential([keras.Input((32, 32, 3)), backbone, *head, *ending])


def own_head():
    head = [layers.SeparableConv2D(8, 3, activation="gelu"), layers.LayerNormalization()]
    return with_head(*head, layers.Dropout(0.5), layers.Dense(6, "relu"))


def binary():
    backbone = tiny_model(include_top=False, input_shape=(32, 32, 3), pooling="avg")
    model = keras.Sequential([keras.Input((32, 32, 3)), backbone, layers.Dense(1, "sigmoid")])
    dk.name_classes(model, ["no", "yes"])
    return model


KINDS = {
    "grey": lambda: tiny_model(input_shape=(32, 40, 1)),
    "logits": lambda: tiny_model(classifier_activation=None),
    "stem": lambda: randomise(dk.DenseNet((1, 2), 4, input_shape=(48, 48, 3), classes=3)),
    "resnet": lambda: randomise(dk.ResNet((1, 1), input_shape=(32, 32, 3), classes=3)),
    "padded shortcuts": lambda: randomise(dk.ResNet((1, 1), stem="cifar", preactivation=True)),
    "highway": lambda: randomise(dk.ResNet((1, 1), stem="cifar", highway=True)),
    "fractal": lambda: randomise(dk.FractalNet(2, (4, 8))),
    "msdnet": lambda: randomise(dk.MSDNet(exits=(1, 1))),
    "own head": own_head,
    "binary": binary,
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_folds(kind):
    model = open_classifier(KINDS[kind]())
    pixels = np.stack([read_pixels(photo(seed), model.spec.image) for seed in range(2)])
    [graph] = Graphs.of(model).steps
    np.testing.assert_allclose(
        graph(pixels)["probabilities"], model.probabilities(pixels), atol=1e-5
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_converts(kind, format, photos, tmp_path):
    model = open_classifier(KINDS[kind]())
    pixels = np.stack([read_pixels(photo(seed), model.spec.image) for seed in range(3)])
    plain = open_runtime(dk.export(model, tmp_path, format=format)).from_pixels(pixels)
    wanted = model.probabilities(pixels)
    np.testing.assert_allclose(plain["probabilities"], wanted, atol=1e-4)

    seen = tmp_path / "seen"
    seen.mkdir()
    for seed in range(40):
        (seen / f"{seed}.jpg").write_bytes(photo(seed))
    small = open_runtime(dk.export(model, tmp_path, format=format, int8=True, data=seen))
    error = np.abs(small.from_pixels(pixels)["features"] - plain["features"])
    assert 0 < error.mean() < 0.05 * np.abs(plain["features"]).mean()


def test_a_head_with_one_output_answers_for_two_classes(tmp_path):
    model, pixels = binary(), blobs(2, 0)
    wanted = model(pixels).numpy()[:, 0]
    for source in (model, dk.export(model, tmp_path, format="onnx")):
        answers = dk.predict(source, list(pixels))
        got = [dict(zip(one.classes, one.scores, strict=True)) for one in answers]
        assert got == [pytest.approx({"no": 1 - p, "yes": p}, abs=1e-5) for p in wanted]


def test_the_keras_format_holds_only_stock_layers(models, tmp_path):
    model, pixels = models["single"], blobs(2, 0)
    stock = keras.saving.load_model(dk.export(model, tmp_path, format="keras") / "model.keras")
    assert all(type(layer).__module__.startswith("keras.") for layer in stock.layers)
    np.testing.assert_allclose(stock(pixels), model(pixels), atol=1e-5)
    with pytest.raises(InputError, match="holds keras versions"):
        dk.export(model, tmp_path)


def description_in(file, format):
    if format == "onnx":
        session = import_extra("onnxruntime", format).InferenceSession(file)
        return session.get_modelmeta().custom_metadata_map["densenet_keras"]
    if format == "openvino":
        model = import_extra("openvino", format).Core().read_model(file)
        return model.get_rt_info("densenet_keras").astype(str)
    model = import_extra("ai_edge_litert.tools.flatbuffer_utils", format).read_model(file)
    [entry] = [entry for entry in model.metadata if entry.name == b"densenet_keras"]
    return bytes(model.buffers[entry.buffer].data)


def test_the_file_carries_its_classes_and_preprocessing(models, exported, format):
    described = json.loads(description_in(exported("single", format) / MODEL_FILES[format], format))
    spec = open_classifier(models["single"]).spec
    assert ModelSpec.from_dict(described) == replace(spec, familiar="")
    assert described["precision"] == "float32"


def test_the_manuals_example_needs_only_the_file(models, exported, tmp_path, monkeypatch, capsys):
    shutil.copytree(exported("single", "onnx"), tmp_path / "models/onnx/1")
    (tmp_path / "leaf.jpg").write_bytes(photo())
    monkeypatch.chdir(tmp_path)
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/formats.md").read_text(), re.S)
    exec(example, {})
    assert capsys.readouterr().out.strip() == dk.predict(models["single"], photo())[0].classes[0]


@pytest.mark.slow
def test_an_op_that_cannot_be_converted_is_refused(format, tmp_path):
    model = with_head(layers.Lambda(tf.math.bessel_i0e))
    with pytest.raises(InputError, match=f"cannot be converted to {format}"):
        dk.export(model, tmp_path / "out", format=format)
    assert not (tmp_path / "out").exists()


def test_different_answers_are_not_published(tmp_path):
    class Moody(layers.Layer):
        def call(self, x):
            return x if tf.executing_eagerly() else 2 * x

    with pytest.raises(DenseNetKerasError, match="differs from the Keras model"):
        dk.export(with_head(Moody()), tmp_path / "out", format="openvino")
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(models, exported, monkeypatch, tmp_path):
    version = exported("single", "openvino")
    monkeypatch.setitem(sys.modules, "openvino", None)
    monkeypatch.delitem(sys.modules, "densenet_keras.exporting.formats.to_openvino")
    with pytest.raises(InputError, match=r"pip install 'densenet-keras\[openvino\]'"):
        dk.export(models["single"], tmp_path, format="openvino")
    with pytest.raises(InputError, match=r"pip install 'densenet-keras\[openvino\]'"):
        open_runtime(version)
