"""A request runs in parts, which its client must not be able to tell."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from densenet_keras.errors import InputError
from densenet_keras.images import read_header, read_pixels
from densenet_keras.inference.runtime import Runtime
from densenet_keras.server import image_runs, limits
from densenet_keras.server.work_queue import WorkQueue
from densenet_keras.spec import ImageSpec
from tests.serving.support import QUEUED, b64, grpc_error, photo, wait_until

FILES = [photo(seed, kind=kind) for seed, kind in enumerate(["JPEG", "PNG", "GIF", "WEBP", "BMP"])]


@pytest.fixture
def runs(monkeypatch):
    """The input of each run of a model."""
    seen, run = [], Runtime.run

    def record(runtime, signature, inputs):
        seen.extend(inputs.values())
        return run(runtime, signature, inputs)

    monkeypatch.setattr(Runtime, "run", record)
    return seen


@pytest.mark.parametrize(
    ("limit", "value", "sizes"),
    [("PART_IMAGES", 2, [2, 2, 1]), ("PART_PIXELS", 3 * 64 * 48, [3, 2])],
)
def test_parts_give_the_answers_of_the_whole(endpoint, runs, monkeypatch, limit, value, sizes):
    whole = endpoint.predict(image_bytes=FILES)
    monkeypatch.setattr(limits, limit, value)
    in_parts = endpoint.predict(image_bytes=FILES)
    assert [len(part) for part in runs] == [5, *sizes]
    np.testing.assert_array_equal(in_parts["classes"], whole["classes"])
    np.testing.assert_allclose(in_parts["scores"], whole["scores"], atol=1e-5)


def test_pixels_and_examples_run_in_parts_too(endpoint, runs, monkeypatch):
    monkeypatch.setattr(limits, "PART_IMAGES", 3)
    expected = endpoint.predict(image_bytes=FILES)["scores"]
    pixels = endpoint.predict("pixels", images=np.stack([read_pixels(file) for file in FILES]))
    examples = [{"image/encoded": b64(file)} for file in FILES]
    _, reply = endpoint.model(":classify", {"signature_name": "classify", "examples": examples})
    assert [len(part) for part in runs] == [3, 2] * 3
    for scores in (pixels["scores"], [[score for _, score in row] for row in reply["results"]]):
        np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_large_file_never_reaches_the_graph_and_gets_the_same_answer(endpoint, runs, monkeypatch):
    large = [photo(size=(1700, 1200), kind="PNG", compress_level=1)]
    answer = endpoint.predict(image_bytes=large)
    assert read_header(runs[0][0]).width < 100
    monkeypatch.setattr(image_runs, "_MOST_PIXELS_FOR_GRAPH", limits.PART_PIXELS)
    np.testing.assert_array_equal(endpoint.predict(image_bytes=large)["scores"], answer["scores"])
    assert runs[1][0] == large[0]


@pytest.mark.parametrize("crop", [None, 1.0, 0.875, 0.95])
@pytest.mark.parametrize("size", [(32, 32), (33, 50), (224, 224), (299, 160)])
def test_shrinking_a_file_keeps_every_pixel_of_the_input(size, crop):
    spec, file = ImageSpec(*size, crop), photo(size=(411, 377))
    with closing(WorkQueue()) as queue:
        small = queue.submit(lambda body: image_runs.shrunk(body, spec, queue), file).result()
    np.testing.assert_array_equal(read_pixels(small, spec), read_pixels(file, spec))


def test_refusal_counts_from_the_start_of_the_request(endpoint, runs, monkeypatch):
    monkeypatch.setattr(limits, "PART_IMAGES", 2)
    _, reason = grpc_error(endpoint.predict, image_bytes=[*FILES, b"text"])
    assert reason.startswith("Image 5: ")
    assert not runs

    def refuse_the_fourth(runtime, signature, inputs):
        if inputs["image_bytes"][1] == FILES[3]:
            raise InputError("Image 1: The image is damaged.")
        return {}

    monkeypatch.setattr(Runtime, "run", refuse_the_fourth)
    assert grpc_error(endpoint.predict, image_bytes=FILES)[1] == "Image 3: The image is damaged."


@pytest.mark.parametrize("protocol", ["REST", "gRPC"])
def test_work_stops_when_its_client_leaves(endpoint, monkeypatch, protocol):
    monkeypatch.setattr(limits, "PART_IMAGES", 1)
    parts, has_left, run = [], threading.Event(), Runtime.run

    def held_up(runtime, signature, inputs):
        parts.append(inputs)
        assert has_left.wait(30)
        return run(runtime, signature, inputs)

    monkeypatch.setattr(Runtime, "run", held_up)
    cancelled = ':tensorflow:serving:request_count{model_name="densenet",status="CANCELLED"}'
    before = endpoint.metric(cancelled)
    if protocol == "REST":
        body = json.dumps({"instances": list(map(b64, FILES))}).encode()
        leave = endpoint.begin_upload(body, sent=len(body)).close
    else:
        leave = endpoint.stub.Predict.future(endpoint.request(image_bytes=FILES)).cancel
    wait_until(lambda: parts)
    leave()
    wait_until(lambda: endpoint.metric(cancelled) == before + 1)
    has_left.set()
    wait_until(lambda: endpoint.metric(QUEUED) == 0)
    assert len(parts) == 1


def test_large_images_take_turns_and_hold_up_no_small_one(endpoint, monkeypatch):
    monkeypatch.setattr(limits, "PART_PIXELS", 10_000)
    monkeypatch.setattr(limits, "LARGE_IMAGE_PIXELS", 10_000)
    begun, may_finish = [], threading.Event()

    def held_up(file, spec):
        begun.append(file)
        assert may_finish.wait(30)
        return read_pixels(file, spec)

    monkeypatch.setattr(image_runs, "read_pixels", held_up)
    with ThreadPoolExecutor(4) as threads:
        large = [photo(size=(200, 200))]
        calls = [threads.submit(endpoint.predict, image_bytes=large) for _ in range(4)]
        wait_until(lambda: begun and endpoint.metric(QUEUED) == 4)
        assert len(endpoint.predict(image_bytes=FILES[:1])["scores"]) == 1
        assert len(begun) == 1
        may_finish.set()
        assert all(len(call.result()["scores"]) == 1 for call in calls)


ENCODED = b64(FILES[0])["b64"]
AS_URL = f"data:image/jpeg;base64,{ENCODED}"


@pytest.mark.parametrize(
    ("instance", "words"),
    [
        (np.zeros((64, 64, 3), int).tolist(), ['{"b64": ', 'signature "pixels"']),
        (np.zeros((2, 2, 3)).tolist(), ['{"b64": ', 'signature "pixels"']),
        (ENCODED, ["base64 text", '{"b64": ']),
        (AS_URL, ["data: URL", "comma", '{"b64": ']),
        ({"b64": AS_URL}, ["data: URL", "comma", '{"b64": ']),
    ],
    ids=["pixels", "few pixels", "bare base64", "bare data URL", "data URL"],
)
def test_common_mistakes_are_told_what_to_send(endpoint, instance, words):
    status, reply = endpoint.model(":predict", {"instances": [instance]})
    assert status == 400
    assert [part for part in words if part in reply["error"]] == words


@pytest.mark.parametrize("key", ["image_bytes", "images"])
def test_pixels_sent_over_grpc_to_the_default_signature(endpoint, key):
    _, reason = grpc_error(endpoint.predict, **{key: np.zeros((1, 8, 8, 3), np.uint8)})
    assert 'signature "pixels"' in reason
