"""What earlier releases stored must keep opening. Never regenerate the samples; add new ones."""

import json
from pathlib import Path

import numpy as np
import pytest

import densenet_keras as dk

SAMPLES = sorted((Path(__file__).parent / "stored").glob("format-*"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
@pytest.mark.parametrize("stored", ["run", "run/model.keras", "export"])
def test_stored_models_give_their_recorded_answers(sample, stored):
    recorded = json.loads((sample / "answer.json").read_text())
    (prediction,) = dk.predict(sample / stored, np.full((32, 32, 3), (200, 90, 60), np.uint8))
    assert list(prediction.classes) == recorded["classes"]
    assert prediction.scores == pytest.approx(recorded["scores"], abs=1e-4)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_stored_run_trains_further(sample, photos):
    assert dk.fine_tune(sample / "run", photos, recipe="head").evaluation.accuracy > 0.8
