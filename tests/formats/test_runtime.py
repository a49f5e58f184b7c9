"""A portable version answers, and refuses, as a SavedModel does."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import densenet_keras as dk
from densenet_keras import processor
from densenet_keras.errors import InputError
from densenet_keras.exporting.samples import sample_inputs
from densenet_keras.images import MAX_IMAGES_PER_REQUEST, read_pixels
from densenet_keras.inference.runtime import open_runtime
from densenet_keras.locations import MODEL_FILES, format_of, list_versions
from densenet_keras.models import open_classifier
from tests.formats.support import UNFAMILIAR, probes
from tests.serving.support import local_server, photo


def files(*contents):
    return {"image_bytes": np.array(contents, object)}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["single", pytest.param("tagger", marks=pytest.mark.exhaustive)])
def test_every_signature_matches_the_saved_model(exported, kind, format):
    ours, saved = open_runtime(exported(kind, format)), open_runtime(exported(kind, "savedmodel"))
    pictures = np.stack([read_pixels(photo(seed)) for seed in range(3)])
    requests = [
        *sample_inputs(ours.spec.image).items(),
        ("pixels", {"images": pictures}),
        ("serving_default", files(photo(0), photo(1, (30, 90), "PNG"))),
        ("probabilities", files()),
    ]
    assert list(ours.signatures) == list(saved.signatures)
    for name, inputs in requests:
        got, wanted = ours.run(name, inputs), saved.run(name, inputs)
        assert got.keys() == wanted.keys()
        for key, info in ours.signatures[name].outputs.items():
            assert (got[key].shape, got[key].dtype) == (wanted[key].shape, wanted[key].dtype)
            assert info.accepts(got[key].shape)
            if info.dtype == np.float32:
                np.testing.assert_allclose(got[key], wanted[key], atol=1e-4)
            else:
                np.testing.assert_array_equal(got[key], wanted[key])


def test_threads_get_their_own_answers(models, exported, format):
    version = exported("single", format)
    assert (format_of(version), list_versions(version.parent)) == (format, {1: version})
    runtime = open_runtime(version.parent)
    pixels = np.stack([read_pixels(photo(seed), runtime.spec.image) for seed in range(20)])
    wanted = open_classifier(models["single"]).probabilities(pixels)
    parts = [slice(start, start + size) for start in range(8) for size in (1, 3, 11)]
    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(lambda part: runtime.from_pixels(pixels[part]), parts)
        for part, answer in zip(parts, answers, strict=True):
            np.testing.assert_allclose(answer["probabilities"], wanted[part], atol=1e-5)


def test_the_file_itself_says_what_is_unfamiliar(exported, format):
    runtime = open_runtime(exported("single", format))
    assert runtime.run("pixels", {"images": probes()})["unfamiliar"].tolist() == UNFAMILIAR
    having = {name for name, one in runtime.signatures.items() if "unfamiliar" in one.outputs}
    assert having == {"serving_default", "probabilities", "pixels"}
    assert runtime.spec.familiar == ""


def test_bfloat16_is_for_the_formats_that_have_it(exported, format, monkeypatch):
    monkeypatch.setattr(processor, "has_bfloat16", lambda: True)
    version = exported("single", format)
    if format != "openvino":
        with pytest.raises(InputError, match="has no bfloat16"):
            open_runtime(version, precision="bfloat16")
        return
    half, full = (open_runtime(version, precision=one) for one in ("bfloat16", "float32"))
    scores = (runtime.from_pixels(probes())["probabilities"] for runtime in (half, full))
    np.testing.assert_allclose(*scores, atol=0.03)


def declared_size(side):
    content = photo(kind="PNG")
    return content[:16] + side.to_bytes(4) * 2 + content[24:]


@pytest.mark.parametrize(
    ("signature", "inputs", "message"),
    [
        ("features", files(photo(), b""), "Image 1: The image is empty"),
        ("features", files(photo()[:-40]), "Image 0: The image is truncated"),
        ("features", files(photo(kind="TIFF")), "not a JPEG, PNG"),
        ("features", files(declared_size(20_000)), "limit of 128 megapixels"),
        ("features", files(*[declared_size(11_000)] * 9), "1,000 megapixels at most"),
        ("features", files(*[photo()] * (MAX_IMAGES_PER_REQUEST + 1)), "256 images at most"),
        ("pixels", {"images": np.zeros((257, 32, 32, 3), np.uint8)}, "256 images at most"),
        ("pixels", {"images": np.zeros((1, 0, 4, 3), np.uint8)}, "not an image"),
        ("classify", {"inputs": np.array([b"\xff"], object)}, "image/encoded"),
        ("classify", {"inputs": np.array([b""], object)}, "image/encoded"),
    ],
)
def test_bad_requests_are_refused(exported, signature, inputs, message):
    with pytest.raises(InputError, match=message):
        open_runtime(exported("single", "onnx")).run(signature, inputs)


def test_a_cut_file_is_named(exported, format, tmp_path):
    version = shutil.copytree(exported("single", format), tmp_path / "1")
    file = version / MODEL_FILES[format]
    file.write_bytes(file.read_bytes()[:900])
    with pytest.raises(InputError, match=f"not a complete {format} export"):
        open_runtime(tmp_path)


@pytest.mark.slow
def test_the_server_answers_over_both_protocols(models, exported, format):
    [wanted] = dk.predict(models["single"], photo())
    with local_server(exported("single", format).parent) as server:
        for url in (server.rest_url, server.grpc_url):
            good, bad = dk.predict(url, [photo(), b"text"])
            assert good.classes == wanted.classes
            assert good.scores == pytest.approx(wanted.scores, abs=1e-5)
            assert bad.error and good.unfamiliar == wanted.unfamiliar


# The library is stopped at its import, so a fault here could not send anything either.
WATCH_IMPORTS = """
import os, sys
import densenet_keras as dk

class Watch:
    def find_spec(self, name, *_):
        if name in ("onnxruntime", "openvino", "nncf"):
            print(os.getenv("ORT_DISABLE_TELEMETRY"), os.getenv("OPENVINO_TELEMETRY_OPTOUT"))
            sys.exit()

sys.meta_path.insert(0, Watch())
if len(sys.argv) == 3:
    dk.predict(sys.argv[2], b"")
else:
    dk.export("densenet-bc-10-8", "unused", format=sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.parametrize("reporting", ["onnx", "openvino"])
@pytest.mark.parametrize("predicting", [pytest.param(False, marks=pytest.mark.exhaustive), True])
def test_telemetry_is_off_before_a_library_loads(exported, reporting, predicting, tmp_path):
    unset = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key}
    version = [exported("single", reporting)] if predicting else []
    command = [sys.executable, "-c", WATCH_IMPORTS, reporting, *version]
    printed = subprocess.check_output(command, env=unset, cwd=tmp_path, text=True)
    assert printed.split() == ["1", "1"]


@pytest.mark.slow
def test_predict_needs_no_tensorflow(exported, format, tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo())
    command = [sys.executable, "-X", "importtime", "-m", "densenet_keras", "--verbose", "predict"]
    command += [exported("single", format), tmp_path / "a.jpg", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len(json.loads(result.stdout)["classes"]) == 5
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported and not {"tensorflow", "keras", "nncf"} & imported
