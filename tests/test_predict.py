"""Predicting in this process, and the table and the embeddings that `predict` writes."""

import csv
import shutil

import keras
import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.images import read_pixels
from densenet_keras.inference import open_predictor
from densenet_keras.inference.files import csv_writer
from densenet_keras.models import spec_of
from densenet_keras.spec import Prediction
from tests.support import run_cli, tiny_model


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_writes_a_row_for_every_image(photos, tmp_path):
    model = tiny_model(classes=["=1+1", "größer", "a,b"])
    model.save(tmp_path / "model.keras")
    (tmp_path / "bad.jpg").write_text("not an image")
    shutil.copy(next(photos.rglob("*.jpg")), tmp_path / "good.jpg")
    files = ("--csv", "out/table.csv", "--embeddings", "out/features.npy")
    done = run_cli("predict", "model.keras", "bad.jpg", "good.jpg", *files, cwd=tmp_path)

    assert done.returncode == 2, done.stderr
    bad, good = rows_of(tmp_path / "out/table.csv")
    assert bad["error"] and not bad["class_1"] and not good["error"]
    assert {good[f"class_{rank}"] for rank in (1, 2, 3)} == {"'=1+1", "größer", "a,b"}
    assert sum(float(good[f"score_{rank}"]) for rank in (1, 2, 3)) == pytest.approx(1, abs=1e-4)

    features = np.load(tmp_path / "out/features.npy")
    pixels = read_pixels(tmp_path / "good.jpg", spec_of(model).image)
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
