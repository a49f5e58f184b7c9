"""Too much, too slow and malformed: each gets a refusal, and the server goes on."""

import contextlib
import gc
import gzip
import json
import re
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from tensorflow.core.framework.tensor_pb2 import TensorProto

from densenet_keras.server import limits
from tests.serving.support import (
    OLD_EXPORT,
    QUEUED,
    Endpoint,
    b64,
    blank_png,
    grpc_error,
    local_server,
    photo,
    serve_command,
    wait_until,
)

ONE = {"instances": [1]}
GZIP = {"Content-Encoding": "gzip"}


def spin(endpoint, seconds):
    return endpoint.model(":predict", {"signature_name": "spin", "inputs": [seconds]})[0]


def test_oversized_body_is_refused_before_it_is_sent(toy):
    with toy.begin_upload(bytes(limits.MAX_BODY_BYTES + 1), sent=0) as connection:
        assert b" 413 " in connection.recv(100)


def test_oversized_chunked_body_and_grpc_message(toy):
    assert toy.model(":predict", (bytes(limits.MIB) for _ in range(101)))[0] == 413
    code, _ = grpc_error(toy.predict, "echo", data=[b"x" * limits.MAX_BODY_BYTES])
    assert code == "RESOURCE_EXHAUSTED"


@pytest.mark.parametrize(
    ("suffix", "make_body", "headers", "status"),
    [
        (":predict", lambda: gzip.compress(bytes(8 * limits.MIB)) * 512, GZIP, 413),
        (":predict", lambda: b"not gzip", GZIP, 400),
        (":predict", lambda: b"[" * 1_000_000, {}, 400),
        (":predict", lambda: b'{"inputs": [' + b"[]," * 9_000_000 + b"[]]}", {}, 413),
        (":predict", lambda: {"inputs": ["x" * limits.MIB] + [1] * 10_000}, {}, 400),
        (":predict", lambda: b'{"inputs": [' + b"9" * 400 + b"]}", {}, 400),
        (
            ":classify",
            lambda: {
                "signature_name": "rank",
                "context": {"a": "x" * 4 * limits.MIB},
                "examples": [{}] * 256,
            },
            {},
            413,
        ),
    ],
    ids=["4 GiB zipped", "bad gzip", "deep", "wide", "mixed", "long number", "repeated context"],
)
def test_small_requests_cannot_take_much_memory(toy, suffix, make_body, headers, status):
    body = make_body()
    tracemalloc.start()
    try:
        assert toy.model(suffix, body, headers=headers)[0] == status
        assert tracemalloc.get_traced_memory()[1] < 3 * limits.MAX_BODY_BYTES
    finally:
        tracemalloc.stop()
    assert toy.model(":predict", ONE)[0] == 200


def test_refused_bodies_are_freed_without_a_garbage_collection(endpoint):
    junk = b"x" * 4 * limits.MIB
    body = json.dumps({"instances": [b64(junk)]}).encode()
    truncated = body[:-1]
    message = endpoint.request(image_bytes=[junk]).SerializeToString()
    predict = endpoint.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(5):
            assert endpoint.model(":predict", body)[0] == 400
            assert endpoint.model(":predict", truncated)[0] == 400
            assert grpc_error(predict, message)[0] == "INVALID_ARGUMENT"
        assert tracemalloc.get_traced_memory()[0] < 3 * len(junk)
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize(
    ("signature", "key", "value", "size"),
    [("", "x", [1.0], 2**40), ("", "x", [1.0], -1), ("echo", "data", [b"x"], 200)],
)
def test_grpc_tensor_cannot_claim_any_size(toy, signature, key, value, size):
    request = toy.request(signature, **{key: value})
    request.inputs[key].tensor_shape.dim[0].size = size
    assert grpc_error(toy.stub.Predict, request)[0] == "INVALID_ARGUMENT"


def test_full_queue_refuses_at_once_and_recovers(toy_dir, monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUEUED_REQUESTS", 1)
    with local_server(toy_dir) as server, ThreadPoolExecutor() as threads:
        toy = Endpoint.of(server)
        running = threads.submit(spin, toy, 1.5)
        wait_until(lambda: toy.metric(QUEUED) == 1)
        assert toy.model(":predict", ONE)[0] == 429
        assert grpc_error(toy.predict, x=[1.0])[0] == "RESOURCE_EXHAUSTED"
        assert toy.model()[0] == 200
        assert running.result() == 200
        wait_until(lambda: toy.model(":predict", ONE)[0] == 200)


def test_requests_of_vanished_clients_leave_the_queue(toy_dir, monkeypatch):
    monkeypatch.setattr(limits, "RUNS_AT_ONCE", 1)
    monkeypatch.setattr(limits, "WORKERS", 2)  # One request waits for a turn, one for a worker.
    with local_server(toy_dir) as server, ThreadPoolExecutor() as threads:
        toy = Endpoint.of(server)
        request, body = toy.request(x=[1.0]), json.dumps(ONE).encode()
        running = threads.submit(spin, toy, 2)
        wait_until(lambda: toy.metric(QUEUED) == 1)
        with toy.begin_upload(body, sent=len(body)):
            call = toy.stub.Predict.future(request)
            wait_until(lambda: toy.metric(QUEUED) == 3)
            call.cancel()
        wait_until(lambda: toy.metric(QUEUED) == 1)
        assert not running.done()


def test_slow_uploads_block_nobody_and_give_their_bytes_back(toy_dir, monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUEUED_REQUESTS", 1)
    monkeypatch.setattr(limits, "MAX_QUEUED_BYTES", 10_000)
    large = ONE | {"padding": "x" * 6000}
    with local_server(toy_dir) as server:
        toy = Endpoint.of(server)
        with contextlib.ExitStack() as connections:
            for _ in range(16):
                connections.enter_context(toy.begin_upload(bytes(999), sent=500))
            assert toy.model(":predict", ONE)[0] == 200
            wait_until(lambda: toy.model(":predict", large)[0] == 429)
        wait_until(lambda: toy.model(":predict", large)[0] == 200)


def test_stalled_upload_times_out(toy, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_SECONDS", 0.1)
    with toy.begin_upload(bytes(999), sent=500) as connection:
        assert b" 408 " in connection.recv(100)


def test_stalled_grpc_uploads_delay_others_only_briefly(toy_dir, monkeypatch):
    monkeypatch.setattr(limits, "GRPC_UPLOADS_AT_ONCE", 2)
    monkeypatch.setattr("densenet_keras.server.grpc_server._STALLED_SECONDS", 0.1)
    finished = threading.Event()
    with local_server(toy_dir) as server:
        toy = Endpoint.of(server)
        predict = toy.channel.stream_unary("/tensorflow.serving.PredictionService/Predict")
        stalled = [predict.future(iter(finished.wait, True)) for _ in range(5)]
        try:
            wait_until(lambda: sum(call.done() for call in stalled) == 3)
            codes = {call.code().name for call in stalled if call.done()}
            assert codes == {"RESOURCE_EXHAUSTED"}
            assert toy.predict(x=[1.0])["y"] == [1]
        finally:
            finished.set()


@pytest.mark.slow
def test_memory_is_bounded_and_given_back():
    """Each of these images takes 0.35 GB to decode, and the messages come to 2 GB."""
    picture = {"instances": [b64(blank_png(6000, 5000))]}
    with serve_command(OLD_EXPORT) as (process, server), ThreadPoolExecutor(40) as threads:

        def memory(kind):
            status = Path(f"/proc/{process.pid}/status").read_text()
            return int(re.search(rf"{kind}:\s+(\d+)", status)[1]) / 2**20

        idle = memory("VmRSS")
        assert set(threads.map(lambda _: server.model(":predict", picture)[0], range(4))) == {200}
        assert memory("VmHWM") < idle + 0.7
        message = server.request(image_bytes=[b"x" * 50 * limits.MIB]).SerializeToString()
        predict = server.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
        codes = set(threads.map(lambda _: grpc_error(predict, message)[0], range(40)))
        assert codes <= {"INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"}
        assert memory("VmHWM") < idle + 1.6
        wait_until(lambda: memory("VmRSS") < idle + 0.2, seconds=10)


def test_a_bad_image_fails_only_its_own_request(endpoint):
    bodies = [{"instances": [b64(data)]} for data in [photo(), photo()[:-200]] * 16]
    with ThreadPoolExecutor(16) as threads:
        replies = threads.map(lambda body: endpoint.model(":predict", body)[0], bodies)
        assert list(replies) == [200, 400] * 16


KEYS = st.sampled_from(["b64", "image_bytes", "images", "inputs", "image/encoded", "", "\ud800"])
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.integers(0, 255)
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["\ud800", "QQ", b64(photo()), [[[1, 2, 3]]]]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=8,
)
SIGNATURES = st.sampled_from(["", "pixels", "classify", "\ud800"])


@settings(max_examples=300)
@given(st.sampled_from(["instances", "inputs", "examples", "context"]), JSON, SIGNATURES)
def test_fuzzed_json_is_answered_or_refused(endpoint, key, value, signature):
    body = {key: value, "signature_name": signature}
    if key in ("examples", "context"):
        assert endpoint.model(":classify", {"examples": [{}], **body})[0] in (200, 400)
    else:
        assert endpoint.model(":predict", body)[0] in (200, 400)


@settings(max_examples=150)
@given(st.integers(0, 60), st.binary(max_size=6), st.booleans())
def test_fuzzed_bytes_are_answered_or_refused(toy, at, noise, zipped):
    body = b'{"signature_name": "echo", "instances": [{"b64": "/wA="}, "a"]}'
    body = gzip.compress(body, mtime=0) if zipped else body
    damaged = body[:at] + noise + body[at + 2 :]
    assert toy.model(":predict", damaged, headers=GZIP if zipped else {})[0] in (200, 400)


@settings(max_examples=200)
@given(
    st.sampled_from([("", "image_bytes", 7), ("pixels", "images", 4), ("pixels", "images", 999)]),
    st.lists(st.sampled_from([-1, 0, 1, 1, 3, 3, 2**31, 2**62]), max_size=5),
    st.fixed_dictionaries(
        {},
        optional={
            "tensor_content": st.binary(max_size=9),
            "int_val": st.lists(st.integers(-1, 300), max_size=9),
            "string_val": st.lists(st.sampled_from([b"", photo()]), max_size=3),
        },
    ),
)
def test_fuzzed_tensors_are_answered_or_refused(endpoint, kind, shape, values):
    signature, key, dtype = kind
    request = endpoint.request(signature)
    dimensions = [{"size": size} for size in shape]
    request.inputs[key].CopyFrom(
        TensorProto(dtype=dtype, tensor_shape={"dim": dimensions}, **values)
    )
    try:
        endpoint.stub.Predict(request)
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.INVALID_ARGUMENT, error.details()


def test_no_images_get_no_answers(endpoint):
    status, reply = endpoint.model(":predict", {"inputs": []})
    assert (status, reply["outputs"]["scores"]) == (200, [])
    outputs = endpoint.predict("pixels", images=np.zeros((0, 8, 8, 3), np.uint8))
    assert len(outputs["scores"]) == len(outputs["classes"]) == 0
