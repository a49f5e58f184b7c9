"""Plain HTTP, the official gRPC stubs, and other things that the serving tests share."""

import base64
import io
import json
import os
import shutil
import socket
import struct
import subprocess
import threading
import time
import urllib.error
import urllib.request
import zlib
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import numpy as np
import pytest
from PIL import Image

import densenet_keras as dk
from densenet_keras.spec import SPEC_FILE, ImageSpec, LabelSpec, ModelSpec
from tests.support import CLI

ROOT = Path(__file__).parents[2]
# Names that would break a page or a command that did not keep them as text.
CLASSES = ("<img src=x onerror=alert(1)>", 'it\'s "$(x)"', "café 猫", "d", "e", "f", "g")

OLD_EXPORT = ROOT / "tests/stored/format-1/export"
QUEUED = "densenet_keras_queued_requests"

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def photo(seed=0, size=(64, 48), kind="JPEG", **options):
    blobs = np.random.default_rng(seed).integers(0, 256, (2, 2, 3), np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(blobs).resize(size).save(encoded, kind, **options)
    return encoded.getvalue()


def blank_png(width, height):
    """Transparent, which is the costliest kind to decode. It is made without holding its pixels."""

    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    packer, row = zlib.compressobj(1), bytes(1 + 4 * width)
    pixels = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    header = struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


def http(url, body=None, method=None, headers=()):
    """The status and the reply, parsed if it is JSON."""
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    request = urllib.request.Request(url, data, dict(headers), method=method)
    try:
        response = _direct.open(request, timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        content = response.read()
        is_json = content and response.headers.get_content_type() == "application/json"
        return response.status, json.loads(content) if is_json else content.decode()


@dataclass
class Endpoint:
    """A running server, reached without any code of the package."""

    host: str
    rest_port: int
    grpc_port: int
    name: str = "densenet"

    @classmethod
    def of(cls, server):
        return cls(server.host, server.rest_port, server.grpc_port, server.name)

    def http(self, path, body=None, **options):
        return http(f"http://{self.host}:{self.rest_port}{path}", body, **options)

    def model(self, suffix="", body=None, **options):
        return self.http(f"/v1/models/{self.name}{suffix}", body, **options)

    def metric(self, name):
        _, text = self.http("/monitoring/prometheus/metrics")
        return sum(float(line.split()[-1]) for line in text.splitlines() if line.startswith(name))

    @cached_property
    def channel(self):
        return grpc.insecure_channel(
            f"{self.host}:{self.grpc_port}", [("grpc.enable_http_proxy", 0)]
        )

    @property
    def stub(self):
        from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

        return PredictionServiceStub(self.channel)

    def request(self, signature="", **inputs):
        import tensorflow as tf
        from tensorflow_serving.apis.predict_pb2 import PredictRequest

        return PredictRequest(
            model_spec={"name": self.name, "signature_name": signature},
            inputs={key: tf.make_tensor_proto(value) for key, value in inputs.items()},
        )

    def predict(self, signature="", **inputs):
        import tensorflow as tf

        outputs = self.stub.Predict(self.request(signature, **inputs), timeout=60).outputs
        return {key: tf.make_ndarray(tensor) for key, tensor in outputs.items()}

    def begin_upload(self, body, sent):
        """A raw connection that has sent the first `sent` bytes of a Predict body."""
        connection = socket.create_connection((self.host, self.rest_port), timeout=30)
        head = f"POST /v1/models/{self.name}:predict HTTP/1.1\r\nHost: x\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[:sent])
        return connection


def grpc_error(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value.code().name, caught.value.details()


def local_server(directory, **options):
    return dk.Server(directory, **{"rest_port": 0, "grpc_port": 0, **options})


@contextmanager
def serve_command(directory):
    """`densenet-keras serve` in a process of its own. Yields the process and its Endpoint."""
    command = [*CLI, "serve", directory, "--rest-port", "0", "--grpc-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            urls = [process.stdout.readline().split()[1] for _ in ("Page", "REST", "gRPC")]
            yield process, Endpoint("127.0.0.1", *(urlsplit(url).port for url in urls[1:]))
        finally:
            process.kill()


@contextmanager
def stand_in(answer):
    """Yields a model's URL on a server whose `answer(request)` gives each status and JSON reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = answer(self)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1/models/densenet"
        finally:
            server.shutdown()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition was never met"
        time.sleep(0.02)


def save_toy(folder, factor):
    """The small model of TF Serving's own test vectors, with a signature that takes its time."""
    import tensorflow as tf

    def spin(seconds):
        end = tf.timestamp() + tf.cast(seconds[0], tf.float64)
        [count] = tf.while_loop(lambda _: tf.timestamp() < end, lambda n: [n + 1], [0])
        return {"turns": tf.stack([count])}

    def rank(inputs):
        p = tf.io.parse_example(inputs, {"p": tf.io.FixedLenFeature([1], tf.float32)})["p"]
        names = tf.tile([["cat", "dog"]], [tf.shape(p)[0], 1])
        return {"classes": names, "scores": tf.concat([p, 1 - p], 1)}

    def trace(function, dtype, *keys):
        specs = [tf.TensorSpec([None], dtype, key) for key in keys]
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    signatures = {
        "serving_default": trace(lambda x: {"y": factor * x}, tf.float32, "x"),
        "pair": trace(lambda a, b: {"sum": a + b, "diff": a - b}, tf.float32, "a", "b"),
        "echo": trace(
            lambda data: {"copy_bytes": data, "size": tf.strings.length(data)}, tf.string, "data"
        ),
        "total": trace(lambda x: {"total": tf.reduce_sum(x)}, tf.float32, "x"),
        "rank": trace(rank, tf.string, "inputs"),
        "spin": trace(spin, tf.float32, "seconds"),
    }
    tf.saved_model.save(tf.Module(), str(folder), signatures)


def save_fixed(folder, scores, thresholds=None, **spec):
    """An export that gives every image `scores`, best first, and that loads in no time.

    It finds a PNG file unfamiliar, and is unsure of a GIF.
    """
    import tensorflow as tf

    names = CLASSES[: len(scores)]

    def signature(**fixed):
        def answer(files):
            rows = {key: tf.tile([row], [tf.size(files), 1]) for key, row in fixed.items()}
            start = tf.strings.substr(files, 0, 4)
            return rows | {"unfamiliar": start == b"\x89PNG", "unsure": start == b"GIF8"}

        files = tf.TensorSpec([None], tf.string, "image_bytes")
        return tf.function(answer, autograph=False).get_concrete_function(files)

    ranked, whole = {"scores": scores}, {"probabilities": scores}
    if thresholds:
        ranked["selected"] = np.greater_equal(scores, thresholds).tolist()
        whole["thresholds"] = thresholds
    signatures = {
        "serving_default": signature(classes=names, **ranked),
        "probabilities": signature(classes=names, **whole),
    }
    draft = folder.with_name("draft")
    tf.saved_model.save(tf.Module(), str(draft), signatures)
    stored = ModelSpec(ImageSpec(32, 32), LabelSpec(names, thresholds), **spec).to_dict()
    (draft / SPEC_FILE).parent.mkdir()
    (draft / SPEC_FILE).write_text(json.dumps(stored))
    return draft.rename(folder).parent


def tool(name, environment=None):
    """A program from `.ci/install-tools`. CI must have it; elsewhere the test skips."""
    search = [ROOT / ".venv-programs/bin", ROOT / ".venv-linters/bin", *os.get_exec_path()]
    search.append("/usr/sbin")  # Debian puts nginx there, off an ordinary user's path.
    if environment:
        search = [ROOT / environment / "bin"]
    if found := shutil.which(name, path=os.pathsep.join(map(str, search))):
        return found
    reason = f"{environment or name} is not installed; run .ci/install-tools"
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
