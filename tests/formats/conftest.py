from functools import cache

import pytest

import densenet_keras as dk
from tests.serving.support import CLASSES
from tests.support import tiny_model


@pytest.fixture(scope="session", params=["onnx", "openvino", "litert"])
def format(request):
    return request.param


@pytest.fixture(scope="session")
def models():
    return {
        "single": tiny_model(CLASSES),
        "tagger": tiny_model(CLASSES, seed=1, classifier_activation="sigmoid"),
    }


@pytest.fixture(scope="session")
def exported(models, tmp_path_factory):
    """The version folder of one of `models` in a format. Each is written once."""
    return cache(
        lambda kind, format: dk.export(models[kind], tmp_path_factory.mktemp(format), format=format)
    )
