import os
import shutil

import pytest

import densenet_keras as dk
from tests.serving.support import CLASSES, Endpoint, local_server, save_fixed, save_toy
from tests.support import tiny_model


@pytest.fixture(scope="session")
def model():
    return tiny_model(CLASSES)


@pytest.fixture(scope="session")
def export_dir(model, tmp_path_factory):
    base = tmp_path_factory.mktemp("exports") / "single"
    previous = os.umask(0o077)
    try:
        dk.export(model, base)
    finally:
        os.umask(previous)
    return base


@pytest.fixture(scope="session")
def tagger():
    return tiny_model(CLASSES, seed=1, classifier_activation="sigmoid")


@pytest.fixture(scope="session")
def tagger_dir(tagger, tmp_path_factory):
    return dk.export(tagger, tmp_path_factory.mktemp("tagger")).parent


@pytest.fixture(scope="session")
def densenet121_dir(tmp_path_factory):
    """Full size, with a crop and a thousand classes. For slow tests."""
    model = dk.create_model("densenet121", weights="imagenet")
    return dk.export(model, tmp_path_factory.mktemp("densenet121")).parent


@pytest.fixture(scope="session")
def server(export_dir):
    with local_server(export_dir) as running:
        yield running


@pytest.fixture(scope="session")
def tagger_server(tmp_path_factory):
    """Its best label misses its threshold, and the second reaches its own."""
    folder = tmp_path_factory.mktemp("fixed") / "1"
    with local_server(save_fixed(folder, (0.39, 0.33, 0.125), (0.5, 0.25, 0.5))) as running:
        yield running


@pytest.fixture
def quick_polling(monkeypatch):
    monkeypatch.setattr("densenet_keras.server.version_watcher.POLL_SECONDS", 0.05)


@pytest.fixture(scope="session")
def endpoint(server):
    return Endpoint.of(server)


@pytest.fixture(scope="session")
def toy_versions(tmp_path_factory):
    """Versions 1 and 2 of a model that multiplies by its version, and loads in no time."""
    base = tmp_path_factory.mktemp("toy")
    for version in (1, 2):
        save_toy(base / str(version), float(version))
    return base


@pytest.fixture
def toy_dir(toy_versions, tmp_path):
    """A base path with version 1, which the test may change."""
    return shutil.copytree(toy_versions / "1", tmp_path / "toy" / "1").parent


@pytest.fixture(scope="session")
def toy(toy_versions):
    with local_server(toy_versions, name="toy") as running:
        yield Endpoint.of(running)
