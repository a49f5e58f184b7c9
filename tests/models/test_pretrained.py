import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras.models import open_classifier
from densenet_keras.models.pretrained import fetch, imagenet_class_names
from tests.models.samples import waves
from tests.support import run_cli

exhaustive = pytest.mark.exhaustive
REFERENCED = [
    "densenet121.tv_in1k",
    pytest.param("resnet50.a1_in1k", marks=pytest.mark.slow),
    pytest.param("densenet121.ra_in1k", marks=exhaustive),
    pytest.param("densenet201.tv_in1k", marks=exhaustive),
    pytest.param("resnet18.a1_in1k", marks=exhaustive),
    pytest.param("resnet34.a1_in1k", marks=exhaustive),
]
RECORDED = json.loads((Path(__file__).parent / "recorded_logits.json").read_text())


@pytest.fixture(scope="module", params=REFERENCED)
def published(request):
    return request.param, dk.create_model(request.param, classifier_activation=None)


def test_logits_match_timm(published, shared_data):
    name, model = published
    reference = np.load(shared_data / "timm-reference.npz")
    logits = model(reference["crops"].astype(np.float32))
    np.testing.assert_allclose(logits, reference[f"{name}/crop_logits"], atol=1e-3)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow if name == REFERENCED[0] else exhaustive)
        for name in RECORDED
    ],
)
def test_top_classes_match_timm_through_our_preprocessing(name, shared_data):
    reference = np.load(shared_data / "timm-reference.npz")
    files = [shared_data / "imagenet-sample" / file for file in reference["files"]]
    ours = [imagenet_class_names().index(p.classes[0]) for p in dk.predict(name, files)]
    assert np.sum(ours == reference[f"{name}/top5"][:, 0]) >= 98


def test_logits_match_those_recorded(published):
    name, model = published
    np.testing.assert_allclose(model(waves(224, 224))[0, ::125], RECORDED[name], atol=1e-3)


def test_a_grey_model_sees_what_the_colour_one_sees_in_grey():
    options = {"weights": "imagenet", "include_top": False, "pooling": "avg"}
    grey = dk.create_model("resnet18", input_shape=(224, 224, 1), **options)
    colour = dk.create_model("resnet18", **options)
    image = waves(224, 224)[..., :1]
    assert np.corrcoef(grey(image)[0], colour(np.tile(image, 3))[0])[0, 1] > 0.95


def test_own_classes_get_a_new_head_and_the_whole_image():
    model = dk.create_model("resnet18", weights="imagenet", classes=["cat", "dog"])
    spec = open_classifier(model).spec
    assert (spec.labels.names, spec.image.crop) == (("cat", "dog"), None)


def test_weights_that_do_not_fit_are_refused():
    with pytest.raises(dk.InputError, match="missing, left over"):
        dk.create_model("resnet18", weights="imagenet", shortcut="none")
    with pytest.raises(dk.InputError, match="no weights 'imagenet' for densenet264"):
        dk.DenseNet264(weights="imagenet")


def test_a_timeout_of_years_is_cut_to_one_that_a_socket_can_wait(tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert "id2label" in fetch("microsoft/resnet-50", "main", "config.json").read_text()
    assert constants.HF_HUB_ETAG_TIMEOUT * 1000 < 2**31


@pytest.mark.slow
def test_without_network_or_cache_the_error_says_what_to_download(tmp_path, photos):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "KERAS_HOME": str(tmp_path)}
    result = run_cli(
        "train", photos, "--out", tmp_path / "run", "--model", "resnet18", env=os.environ | offline
    )
    assert result.returncode == 1
    assert re.search(r"co/timm/resnet18\.a1_in1k/resolve/[0-9a-f]{40}/model\.safet", result.stderr)
    assert str(tmp_path / "models/timm/resnet18.a1_in1k/model.safetensors") in result.stderr
    assert "Traceback" not in result.stderr
