"""Plain HTTP, the official gRPC stubs, and other things that the serving tests share."""

import base64
import io
import json
import os
import shutil
import socket
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import grpc
import numpy as np
import pytest
from PIL import Image

import densenet_keras as dk

ROOT = Path(__file__).parents[2]
# Names that would break a page or a command that did not keep them as text.
CLASSES = ("<img src=x onerror=alert(1)>", 'it\'s "$(x)"', "café 猫", "d", "e", "f", "g")

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def photo(seed=0, size=(64, 48), kind="JPEG", **options):
    blobs = np.random.default_rng(seed).integers(0, 256, (2, 2, 3), np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(blobs).resize(size).save(encoded, kind, **options)
    return encoded.getvalue()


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


def tool(name, environment=None):
    """A program from `.ci/install-tools`. CI must have it; elsewhere the test skips."""
    search = [ROOT / ".venv-programs/bin", ROOT / ".venv-linters/bin", *os.get_exec_path()]
    if environment:
        search = [ROOT / environment / "bin"]
    if found := shutil.which(name, path=os.pathsep.join(map(str, search))):
        return found
    reason = f"{environment or name} is not installed; run .ci/install-tools"
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
