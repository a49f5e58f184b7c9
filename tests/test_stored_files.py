"""What earlier releases stored must keep opening. Never regenerate the samples; add new ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import densenet_keras as dk

SAMPLES = sorted((Path(__file__).parent / "stored").glob("format-*"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
@pytest.mark.parametrize(
    "stored", ["run", "run/model.keras", "export", "onnx", "openvino", "litert"]
)
def test_stored_models_give_their_recorded_answers(sample, stored):
    recorded = json.loads((sample / "answer.json").read_text())
    (prediction,) = dk.predict(sample / stored, np.full((32, 32, 3), (200, 90, 60), np.uint8))
    assert list(prediction.classes) == recorded["classes"]
    assert prediction.scores == pytest.approx(recorded["scores"], abs=1e-4)
    assert prediction.unfamiliar == recorded.get("unfamiliar")


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_stored_run_trains_further(sample, photos):
    assert dk.fine_tune(sample / "run", photos, recipe="head").evaluation.accuracy > 0.8


def test_a_run_that_0_2_0_left_unfinished_goes_on_as_it_would_have(photos, tmp_path):
    folder = shutil.copytree(SAMPLES[0].with_name("unfinished-1"), tmp_path / "run")
    first, second = dk.fine_tune(None, photos, out=folder, resume=True).history
    assert [first["loss"], second["loss"]] == pytest.approx([1.06301, 0.95566], abs=2e-3)


def test_a_run_folder_with_the_users_own_conversion_is_still_a_run(tmp_path):
    run = shutil.copytree(SAMPLES[0] / "run", tmp_path / "run")
    (run / "model.tflite").touch()
    assert dk.predict(run, np.full((32, 32, 3), 90, np.uint8))[0].classes
