from functools import cache

import pytest

import densenet_keras as dk
from tests.formats.support import familiar_with_photos
from tests.serving.support import CLASSES
from tests.support import tiny_model


@pytest.fixture(scope="session", params=["onnx", "openvino", "litert"])
def format(request):
    return request.param


@pytest.fixture(scope="session")
def models():
    tagger = tiny_model(CLASSES, seed=1, classifier_activation="sigmoid")
    return {"single": familiar_with_photos(tiny_model(CLASSES)), "tagger": tagger}


@pytest.fixture(scope="session")
def exported(models, tmp_path_factory):
    """The version folder of one of `models` in a format. Each is written once."""
    return cache(
        lambda kind, format: dk.export(models[kind], tmp_path_factory.mktemp(format), format=format)
    )
