"""TF Serving's test vectors that need other signatures than an export has."""

import math

import pytest
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from tests.serving.support import grpc_error

PAIR, ECHO, TOTAL = ({"signature_name": name} for name in ("pair", "echo", "total"))


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ({"instances": [1, 2.5]}, {"predictions": [2.0, 5.0]}),
        ({"instances": [{"x": 1}, {"x": 2.5}]}, {"predictions": [2.0, 5.0]}),
        ({"inputs": {"x": [0.05, 5e-6, -math.inf]}}, {"outputs": [0.1, 1e-5, -math.inf]}),
        (PAIR | {"instances": [{"a": 5, "b": 2}]}, {"predictions": [{"sum": 7, "diff": 3}]}),
        (PAIR | {"inputs": {"a": [5], "b": [2]}}, {"outputs": {"sum": [7], "diff": [3]}}),
        (TOTAL | {"inputs": [1, 2]}, {"outputs": 3.0}),
        (
            ECHO | {"inputs": [{"b64": "/wA="}, "abc"]},
            {"outputs": {"copy_bytes": [{"b64": "/wA="}, {"b64": "YWJj"}], "size": [2, 3]}},
        ),
    ],
)
def test_answers(toy, body, reply):
    assert toy.model(":predict", body) == (200, reply)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (PAIR | {"inputs": {"a": [5]}}, "Missing named input: b"),
        (PAIR | {"instances": [5, 2]}, "instances is a plain list"),
        (PAIR | {"instances": [{"a": 5}]}, "keys must be equal to: a,b"),
        (TOTAL | {"instances": [1, 2]}, "has no shape information"),
        ({"instances": ["one"]}, "is not of expected type: float"),
        ({"instances": [[1], [2, 3]]}, "Expecting tensor size: 1 but got: 2"),
    ],
)
def test_refusals(toy, body, words):
    status, reply = toy.model(":predict", body)
    assert status == 400
    assert words in reply["error"]


def test_classify_with_examples_and_context(toy):
    results = {"results": [[["cat", 0.25], ["dog", 0.75]]]}
    for given in ({"examples": [{"p": 0.25}]}, {"context": {"p": [0.25]}, "examples": [{}]}):
        assert toy.model(":classify", {"signature_name": "rank", **given}) == (200, results)
    _, reply = toy.model(":classify", PAIR | {"examples": [{"p": 0.25}]})
    assert "Expected one input Tensor." in reply["error"]


def test_grpc_request_given_as_raw_bytes(toy):
    wire = "0a09 0a03746f79 12020802 1213 0a0178 120e 0801 120412020801 22040000803f"
    call = toy.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    assert PredictResponse.FromString(call(bytes.fromhex(wire))).outputs["y"].float_val == [2]
    assert grpc_error(call, b"\xff\xff")[0] == "INVALID_ARGUMENT"


def test_grpc_input_with_the_wrong_key(toy):
    assert "not found in request" in grpc_error(toy.predict, z=[1.0])[1]
