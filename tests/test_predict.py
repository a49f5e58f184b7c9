"""Predicting in this process, and the table and the embeddings that `predict` writes."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

import densenet_keras as dk
from densenet_keras import processor
from densenet_keras.images import read_pixels
from densenet_keras.inference import open_predictor
from densenet_keras.inference.files import csv_writer
from densenet_keras.inference.folding import fold
from densenet_keras.inference.without_tensorflow import NumpyClassifier
from densenet_keras.models import open_classifier
from densenet_keras.predictions import Predictions
from densenet_keras.spec import Prediction
from tests.formats.support import UNFAMILIAR, blobs, familiar_with_photos, probes
from tests.support import randomise, run_cli, tiny_model


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_writes_a_row_for_every_image(tmp_path):
    model = familiar_with_photos(tiny_model(classes=["=1+1", "größer", "a,b"]))
    model.save(tmp_path / "model.keras")
    (tmp_path / "bad.jpg").write_text("not an image")
    Image.new("RGB", (40, 40), "teal").save(tmp_path / "good.jpg")
    files = ("--csv", "out/table.csv", "--embeddings", "out/features.npy")
    done = run_cli("predict", "model.keras", "bad.jpg", "good.jpg", *files, cwd=tmp_path)

    assert done.returncode == 2, done.stderr
    bad, good = rows_of(tmp_path / "out/table.csv")
    assert bad["error"] and not bad["class_1"] and not good["error"]
    assert {good[f"class_{rank}"] for rank in (1, 2, 3)} == {"'=1+1", "größer", "a,b"}
    assert sum(float(good[f"score_{rank}"]) for rank in (1, 2, 3)) == pytest.approx(1, abs=1e-4)

    assert (good["unfamiliar"], bad["unfamiliar"]) == ("true", "")
    assert done.stdout.endswith("(unfamiliar)\n")

    features = np.load(tmp_path / "out/features.npy")
    pixels = read_pixels(tmp_path / "good.jpg", open_classifier(model).spec.image)
    pooled = keras.Model(model.input, model.get_layer("avg_pool").output)(pixels[None])
    assert np.isnan(features[0]).all()
    np.testing.assert_allclose(features[1:], pooled, atol=1e-4)


@pytest.mark.parametrize("name", ["=A1", "+1", "-1", "@SUM(A1)", "\t=A1", " =A1", "\r=A1"])
def test_no_cell_starts_like_a_formula(tmp_path, name):
    with csv_writer(tmp_path / "table.csv") as write:
        write(Prediction(name, (name, "b"), (0.9, 0.8), selected=(True, True), exit=2))
        write(Prediction("bad\udcff", error=name))
    good, bad = rows_of(tmp_path / "table.csv")
    assert good["file"] == good["class_1"] == bad["error"] == f"'{name}"
    assert (good["selected"], good["exit"]) == (f"'{name}|b", "2")


def test_a_file_is_never_replaced_nor_left_half_written(tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(dk.InputError, match="already exists"), csv_writer(tmp_path / "labels.csv"):
        pass
    with pytest.raises(KeyboardInterrupt), csv_writer(tmp_path / "new.csv"):
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("labels.csv", "mine")
    ]


def test_a_model_stays_ready_only_while_it_is_unchanged(tmp_path):
    model, image, file = tiny_model(), np.full((32, 32, 3), 90, np.uint8), tmp_path / "m.keras"
    model.save(file)
    for source in (model, file):
        assert open_predictor(source) is open_predictor(source)
        best = dk.predict(source, image)[0].classes[0]
        kernel, bias = model.layers[-1].get_weights()
        model.layers[-1].set_weights([np.roll(kernel, 1, axis=1), np.roll(bias, 1)])
        model.save(file)
        assert dk.predict(source, image)[0].classes[0] != best


def test_the_table_lists_selected_labels_past_the_top(photos, tmp_path):
    model = tiny_model(classifier_activation="sigmoid")
    model.layers[-1].bias.assign([9, 8, 7])
    model.save(tmp_path / "model.keras")
    options = ("--csv", "table.csv", "--top", 1, "--json")
    done = run_cli("predict", "model.keras", photos / "test/red/0.jpg", *options, cwd=tmp_path)
    assert len(json.loads(done.stdout)["classes"]) == 1
    [row] = rows_of(tmp_path / "table.csv")
    assert len(row["selected"].split("|")) == 3 and "class_2" not in row


def test_predictions_are_a_list_and_a_table():
    good = Prediction("<b>.jpg", ("cat", "dog"), (0.75, 0.25), unfamiliar=True, embedding=(1.0,))
    both = Predictions([Prediction("bad\udcff", error="It is empty."), good])
    assert both == [both[0], good] and json.dumps([one.to_dict() for one in both])

    frame = both.to_pandas()
    assert " ".join(frame) == "file class_1 score_1 class_2 score_2 unfamiliar error embedding"
    assert frame[frame.unfamiliar].score_1.tolist() == [0.75]
    assert len(Predictions().to_pandas()) == 0

    shown = Predictions(both * 500)._repr_html_()
    assert "&lt;b&gt;.jpg" in shown and "75.0%" in shown and "20 of 1,000" in shown
    assert shown.encode().count(b"<tr>") == 21


def test_only_a_model_with_a_summary_says_what_is_unfamiliar():
    model = tiny_model()
    assert "unfamiliar" not in dk.predict(model, probes()[0])[0].to_dict()
    answers = dk.predict(familiar_with_photos(model), list(probes()))
    assert [one.unfamiliar for one in answers] == UNFAMILIAR


def test_bfloat16_is_close_to_float32_and_needs_the_processor(monkeypatch):
    model, images = tiny_model(), list(blobs(2, 0))
    monkeypatch.setattr(processor, "has_bfloat16", lambda: False)
    for source, precision, words in [
        (model, "bfloat16", "no bfloat16 instructions"),
        (model, "half", "float32 or bfloat16"),
        ("http://127.0.0.1:1/v1/models/densenet", "bfloat16", "chooses its own"),
    ]:
        with pytest.raises(dk.InputError, match=words):
            dk.predict(source, images, precision=precision)
    monkeypatch.setattr(processor, "has_bfloat16", lambda: True)
    half, full = (dk.predict(model, images, precision=p)[0] for p in ("bfloat16", "float32"))
    assert 0 < np.abs(np.subtract(half.scores, full.scores)).max() < 0.02


def test_a_mixed_precision_model_answers_in_float32_and_stays_as_it_was():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = tiny_model()
        [answer] = dk.predict(model, blobs(1, 0)[0])
        features = fold(open_classifier(model).body, size=(32, 32))(blobs(2, 0))
    finally:
        keras.config.set_dtype_policy("float32")
    plain = open_classifier(tiny_model())
    wanted = np.sort(plain.probabilities(blobs(2, 0))[0])[::-1]
    np.testing.assert_allclose(answer.scores, wanted, atol=1e-5)
    np.testing.assert_allclose(features, plain.body(blobs(2, 0)), atol=2e-3)
    assert model.get_layer("block1").compute_dtype == "float16"


def test_any_part_of_a_network_folds():
    model, pixels = tiny_model(), blobs(5, 0)[np.arange(400) % 5]  # More than one chunk.
    middle = model.get_layer("transition1").output
    rest = keras.Model(middle, [model.get_layer("block2").output, model.output])
    maps = fold(keras.Model(model.input, middle), size=(32, 32))(pixels)
    _, probabilities = fold(rest)(maps[-5:])
    np.testing.assert_allclose(probabilities, model(pixels[:5]), atol=1e-5)


def reading_two_stages():
    model = randomise(dk.DenseNet((1, 2), 4, input_shape=(45, 45, 3), classes=3))
    stages = (model.get_layer(name).output for name in ("transition1", "block2"))
    pooled = layers.Concatenate()([layers.GlobalAveragePooling2D()(x) for x in stages])
    return keras.Model(model.input, layers.Dense(3, "softmax")(layers.Dropout(0.5)(pooled)))


def with_negative_and_dead_channels():
    model = reading_two_stages()
    for norm in model.get_layer("block2").norms:
        norm.gamma.assign(norm.gamma * np.resize([1, -1, 0, 1e-40, -1e-8], norm.gamma.shape))
    return model


@pytest.mark.parametrize(
    "build",
    [
        reading_two_stages,
        with_negative_and_dead_channels,
        lambda: randomise(dk.DenseNet(depth=7, growth_rate=4, bottleneck=False, dropout=0.1)),
        lambda: randomise(
            dk.ResNet((1, 1), input_shape=(32, 32, 3), classifier_activation="sigmoid")
        ),
    ],
)
def test_numpy_answers_as_keras_does(build, tmp_path):
    classifier = open_classifier(familiar_with_photos(build()))
    classifier.network.save(tmp_path / "model.keras")
    quick, pixels = (
        NumpyClassifier.read(tmp_path / "model.keras"),
        probes(classifier.spec.image.height),
    )
    assert quick.spec == classifier.spec
    outputs = quick(pixels)
    np.testing.assert_allclose(
        outputs["probabilities"], classifier.probabilities(pixels), atol=1e-5
    )
    assert outputs["unfamiliar"].tolist() == UNFAMILIAR


@pytest.mark.parametrize(
    "head",
    [
        lambda x: layers.Dense(3, "softmax")(layers.ReLU(0.1)(x)),
        lambda x: layers.Dense(3, "softmax")(layers.LayerNormalization()(x)),
        lambda x: layers.Dense(3, "sigmoid")(x),
        lambda x: layers.Dense(4, "softmax")(x),
    ],
)
def test_numpy_leaves_other_models_to_keras(head, tmp_path):
    model = tiny_model()
    keras.Model(model.input, head(model.layers[-1].input)).save(tmp_path / "model.keras")
    assert NumpyClassifier.read(tmp_path / "model.keras") is None


FEW_THEN_MANY = """
import sys
import densenet_keras as dk
model, photo = sys.argv[1:]
first, *_ = dk.predict(model, [photo] * 100)
assert "tensorflow" not in sys.modules
last = dk.predict(model, [photo] * 500)[-1]
assert "tensorflow" in sys.modules
assert first.classes == last.classes and abs(first.scores[0] - last.scores[0]) < 1e-5
"""


@pytest.mark.slow
def test_tensorflow_starts_only_for_many_images(photos):
    run = Path(__file__).parent / "stored/format-1/run"
    command = [sys.executable, "-c", FEW_THEN_MANY, run, photos / "test/red/0.jpg"]
    subprocess.run(command, check=True)
