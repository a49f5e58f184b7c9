"""What any client of an export may rely on, from the embedded server and TF Serving alike.

To test a container that serves any export as `densenet`, on ports 8501 and 8500:

    DENSENET_TEST_HOST=localhost pytest tests/serving/test_conformance.py
"""

import base64
import gzip
import json
import os

import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
)

from densenet_keras.images import MAX_IMAGES_PER_REQUEST, read_pixels
from tests.serving.support import Endpoint, b64, grpc_error, photo

PHOTOS = [photo(1), photo(2, (40, 70), "PNG")]
ROWS = [b64(data) for data in PHOTOS]
SIGNATURES = {"serving_default", "probabilities", "pixels", "features", "classify"}


@pytest.fixture(scope="module")
def target(request):
    host = os.environ.get("DENSENET_TEST_HOST")
    return Endpoint(host, 8501, 8500) if host else request.getfixturevalue("endpoint")


@pytest.fixture(scope="module")
def version(target):
    return int(target.model("/metadata")[1]["model_spec"]["version"])


@pytest.fixture(scope="module")
def expected(target):
    status, reply = target.model(":predict", {"instances": ROWS})
    assert status == 200, reply
    return reply["predictions"]


def assert_same(classes, scores, expected):
    assert classes == [row["classes"] for row in expected]
    np.testing.assert_allclose(scores, [row["scores"] for row in expected], atol=1e-5)


@pytest.mark.parametrize("given", [ROWS, {"image_bytes": ROWS}, {"image_bytes": ROWS, "x": 1}])
def test_columnar_predict(target, expected, given):
    outputs = target.model(":predict", {"inputs": given})[1]["outputs"]
    assert_same(outputs["classes"], outputs["scores"], expected)


def test_row_predict_in_its_other_spellings(target, version, expected):
    named = {"instances": [{"image_bytes": row} for row in ROWS], "signature_name": ""}
    wrapped = {"instances": [{"b64": base64.encodebytes(data).decode()} for data in PHOTOS]}
    zipped = gzip.compress(json.dumps(named).encode())
    for _, reply in [
        target.model(":predict", named),
        target.model(":predict", wrapped),
        target.model(f"/versions/{version}:predict", named),
        target.http("/V1/Models/%64ensenet:predict", named),
        target.model(":predict", zipped, headers={"Content-Encoding": "gzip"}),
    ]:
        rows = reply["predictions"]
        assert_same([row["classes"] for row in rows], [row["scores"] for row in rows], expected)


def test_a_lone_output_loses_its_name(target):
    rows = target.model(":predict", {"signature_name": "features", "instances": ROWS})[1]
    columns = target.model(":predict", {"signature_name": "features", "inputs": ROWS})[1]
    assert np.shape(rows["predictions"])[0] == 2
    np.testing.assert_allclose(rows["predictions"], columns["outputs"], atol=1e-5)


def test_pixels_agree_with_the_file(target, expected):
    pixels = read_pixels(PHOTOS[1])[None]
    _, reply = target.model(":predict", {"signature_name": "pixels", "inputs": pixels.tolist()})
    for scores in (reply["outputs"]["scores"], target.predict("pixels", images=pixels)["scores"]):
        np.testing.assert_allclose(scores[0], expected[1]["scores"], atol=1e-3)


def test_grpc_predict_answers_in_typed_fields(target, version, expected):
    request = target.request(image_bytes=PHOTOS)
    response = target.stub.Predict(request)
    spec, outputs = response.model_spec, response.outputs
    assert (spec.name, spec.version.value) == ("densenet", version)
    assert spec.signature_name == "serving_default"
    classes = np.reshape([name.decode() for name in outputs["classes"].string_val], (2, -1))
    assert_same(classes.tolist(), np.reshape(outputs["scores"].float_val, (2, -1)), expected)

    request.output_filter.append("scores")
    assert list(target.stub.Predict(request).outputs) == ["scores"]


def test_classify(target, expected):
    examples = [{"image/encoded": row} for row in ROWS]
    _, reply = target.model(":classify", {"signature_name": "classify", "examples": examples})
    request = classification_pb2.ClassificationRequest(
        model_spec={"name": "densenet", "signature_name": "classify"}
    )
    for data in PHOTOS:
        example = request.input.example_list.examples.add()
        example.features.feature["image/encoded"].bytes_list.value.append(data)
    over_grpc = [
        [(entry.label, entry.score) for entry in result.classes]
        for result in target.stub.Classify(request).result.classifications
    ]
    for results in (reply["results"], over_grpc):
        classes, scores = zip(*(zip(*result, strict=True) for result in results), strict=True)
        assert_same(list(map(list, classes)), scores, expected)


def test_status(target, version):
    serving = {
        "version": str(version),
        "state": "AVAILABLE",
        "status": {"error_code": "OK", "error_message": ""},
    }
    assert serving in target.model()[1]["model_version_status"]
    assert target.model(f"/versions/{version}") == (200, {"model_version_status": [serving]})
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "densenet"})
    response = model_service_pb2_grpc.ModelServiceStub(target.channel).GetModelStatus(request)
    assert (version, 30) in [(row.version, row.state) for row in response.model_version_status]


def test_metadata(target, version):
    _, reply = target.model("/metadata")
    assert reply["model_spec"] == {
        "name": "densenet",
        "signature_name": "",
        "version": str(version),
    }
    signatures = reply["metadata"]["signature_def"]["signature_def"]
    assert signatures.keys() - {"__saved_model_init_op"} == SIGNATURES
    assert signatures["serving_default"]["method_name"] == "tensorflow/serving/predict"
    assert signatures["serving_default"]["inputs"]["image_bytes"] == {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False},
        "name": "serving_default_image_bytes:0",
    }

    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "densenet"})
    assert grpc_error(target.stub.GetModelMetadata, request)[0] == "INVALID_ARGUMENT"
    request.metadata_field.append("signature_def")
    unpacked = get_model_metadata_pb2.SignatureDefMap()
    assert target.stub.GetModelMetadata(request).metadata["signature_def"].Unpack(unpacked)
    assert set(unpacked.signature_def) >= SIGNATURES


@pytest.mark.parametrize("service", ["", "PredictionService", "ModelService"])
def test_grpc_health(target, service):
    request = health_pb2.HealthCheckRequest(service=service)
    status = health_pb2_grpc.HealthStub(target.channel).Check(request).status
    assert status == health_pb2.HealthCheckResponse.SERVING


def test_metrics_count_requests(target):
    name = ':tensorflow:serving:request_count{model_name="densenet",status="OK"}'
    before = target.metric(name)
    target.model(":predict", {"instances": ROWS})
    target.predict(image_bytes=PHOTOS)
    assert target.metric(name) == before + 2
    assert target.metric(":tensorflow:serving:request_latency_count") > 0
    assert target.metric(":tensorflow:serving:runtime_latency_count") > 0


ONE = {"instances": ROWS[:1]}
MODEL = "/v1/models/densenet"
PREDICT = f"{MODEL}:predict"


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        (PREDICT, b"", 400, "The document is empty"),
        (PREDICT, b"{nope", 400, "JSON Parse error"),
        (PREDICT, {}, 400, "Missing 'inputs' or 'instances' key"),
        (PREDICT, {"instances": []}, 400, "No values in 'instances' array"),
        (PREDICT, {**ONE, "inputs": ROWS}, 400, "Not formatted correctly"),
        (PREDICT, {"instances": [1]}, 400, "is not of expected type: string"),
        (PREDICT, {"instances": [{"b64": "_wA="}]}, 400, "Unable to base64 decode"),
        (PREDICT, {"instances": [{"x": "a"}]}, 400, ""),
        (PREDICT, {"inputs": {"x": ROWS}}, 400, "Missing named input: image_bytes"),
        (PREDICT, {**ONE, "signature_name": "nope"}, 400, '"nope" not found in signature def'),
        (PREDICT, {**ONE, "signature_name": 4}, 400, "key must be a string value"),
        ("/v1/models/ghost:predict", ONE, 404, "Latest(ghost)"),
        (f"{MODEL}/versions/7777:predict", ONE, 404, "Specific(densenet, 7777)"),
        (f"{MODEL}/labels/beta:predict", ONE, 400, "Unrecognized servable version label: beta"),
        (f"{MODEL}:classify", {"examples": [{"a": 1}]}, 400, ""),
        (f"{MODEL}:classify", {"signature_name": "classify", "examples": [{"a": 1}]}, 400, "image"),
        (PREDICT, None, 400, "Malformed request"),
        (f"{MODEL}/metadata", ONE, 400, "Malformed request"),
        (f"{MODEL}/versions/new:predict", ONE, 400, "Malformed request"),
        (f"{PREDICT}?x=1", ONE, 400, "Malformed request"),
        ("/v1/models", None, 400, "Missing model name in request."),
        (f"{MODEL}/versions/7777", None, 404, "Could not find version 7777 of model densenet"),
        ("/v1/models/ghost", None, 404, "Could not find any versions of model ghost"),
    ],
)
def test_rest_errors(target, path, body, status, words):
    got, reply = target.http(path, body)
    assert got == status
    assert words in reply["error"]


def test_other_paths_and_preflight(target):
    assert target.http("/health")[0] == 404
    assert target.model(method="OPTIONS", headers={"Origin": "http://localhost"}) == (200, "")
    assert target.model(method="OPTIONS") == (400, "")


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda r: r.ClearField("model_spec"), "INVALID_ARGUMENT", "Missing ModelSpec"),
        (lambda r: setattr(r.model_spec, "name", "ghost"), "NOT_FOUND", "Latest(ghost)"),
        (lambda r: setattr(r.model_spec.version, "value", 7777), "NOT_FOUND", "Specific("),
        (lambda r: setattr(r.model_spec, "version_label", "b"), "INVALID_ARGUMENT", "label: b"),
        (lambda r: setattr(r.model_spec, "signature_name", "x"), "FAILED_PRECONDITION", '"x" not'),
        (lambda r: r.inputs.get_or_create("x"), "INVALID_ARGUMENT", "Sent extra: {x}"),
        (lambda r: r.inputs.clear(), "INVALID_ARGUMENT", "Missing but required: {image_bytes}"),
        (lambda r: r.output_filter.append("x"), "INVALID_ARGUMENT", "alias not found"),
        (lambda r: r.output_filter.extend(["scores"] * 2), "INVALID_ARGUMENT", "duplicate output"),
        (lambda r: setattr(r.inputs["image_bytes"], "dtype", 1), "INVALID_ARGUMENT", "but float"),
    ],
)
def test_grpc_errors(target, change, code, words):
    request = target.request(image_bytes=PHOTOS)
    change(request)
    got, details = grpc_error(target.stub.Predict, request)
    assert got == code
    assert words in details


def claiming_size(side):
    """A JPEG of a few hundred bytes whose header says that it is `side` pixels square."""
    size_at = PHOTOS[0].index(b"\xff\xc0") + 5
    return PHOTOS[0][:size_at] + side.to_bytes(2) * 2 + PHOTOS[0][size_at + 4 :]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([b""], ""),
        ([PHOTOS[0], b"not an image"], "Image 1"),
        ([photo(size=(640, 480))[:3000]], ""),
        ([PHOTOS[1][:-40]], ""),
        ([claiming_size(20_000)], "megapixels"),
        ([claiming_size(10_000)] * 11, "megapixels"),
        (PHOTOS[:1] * (MAX_IMAGES_PER_REQUEST + 1), "images at most"),
    ],
    ids=["empty", "text", "half a JPEG", "half a PNG", "huge", "many pixels", "many images"],
)
def test_bad_images_are_the_clients_fault(target, files, words):
    status, reply = target.model(":predict", {"instances": list(map(b64, files))})
    code, details = grpc_error(target.predict, image_bytes=files)
    assert (status, code) == (400, "INVALID_ARGUMENT")
    assert words in reply["error"]
    assert words in details
    assert target.model(":predict", ONE)[0] == 200
