"""The embedded server beside the bare export, and beside the usual recipe. About six minutes.

    python benchmarks/serving.py

The usual recipe is a `keras.applications` SavedModel that takes normalised pixels as JSON, behind
the same server. Its client has to decode, resize and serialise each photo, as ours has to encode
one; both do so for every request, on the same cores as the server. The route "ready" leaves that
work out of the usual recipe, by sending one prepared body again and again.
"""

import argparse
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

import grpc
import keras
import numpy as np
import pybase64
from photos import jpeg
from PIL import Image
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import densenet_keras as dk
from densenet_keras.inference.runtime import open_runtime

CLIENTS = (1, 8, 64)
SERVE = """
import sys, densenet_keras as dk
with dk.Server(sys.argv[1], rest_port=0, grpc_port=0) as server:
    print(server.rest_port, server.grpc_port, flush=True)
    server.wait()
"""


@contextmanager
def served(export, one_dnn=True):
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": str(int(one_dnn))}
    command = [sys.executable, "-c", SERVE, export]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        try:
            yield tuple(map(int, process.stdout.readline().split()))
        finally:
            process.terminate()


def as_file(photo):
    return b'{"instances": [{"b64": "%b"}]}' % pybase64.b64encode(photo)


def as_json_pixels(photo):
    pixels = np.asarray(Image.open(io.BytesIO(photo)).resize((224, 224)), np.float32)
    batch = keras.applications.densenet.preprocess_input(pixels[None])
    return json.dumps({"instances": batch.tolist()}).encode()


@contextmanager
def rest_client(port, photo, encode=as_file):
    def ask():
        connection.request("POST", "/v1/models/densenet:predict", encode(photo))
        response = connection.getresponse()
        reply = json.load(response)
        if response.status != 200:
            raise RuntimeError(reply)

    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        yield ask


@contextmanager
def grpc_client(port, photo):
    def ask():
        tensor = {
            "dtype": "DT_STRING",
            "tensor_shape": {"dim": [{"size": 1}]},
            "string_val": [photo],
        }
        stub.Predict(
            PredictRequest(model_spec={"name": "densenet"}, inputs={"image_bytes": tensor})
        )

    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        stub = PredictionServiceStub(channel)
        yield ask


def load(client, count, seconds=float("inf"), requests=sys.maxsize):
    """Images a second, p50 and p99 in ms, from clients that each wait for their last answer.

    A failed request ends the benchmark.
    """
    start = time.perf_counter()

    def run(_):
        latencies = []
        with client() as ask:
            while not latencies or (
                time.perf_counter() < start + seconds and len(latencies) < requests // count
            ):
                sent = time.perf_counter()
                ask()
                latencies.append(1000 * (time.perf_counter() - sent))
        return latencies

    with ThreadPoolExecutor(count) as threads:
        latencies = np.concatenate(list(threads.map(run, range(count))))
    return len(latencies) / (time.perf_counter() - start), *np.percentile(latencies, [50, 99])


def bare_rate(runtime, photo, batch, seconds):
    inputs = {"image_bytes": np.array([photo] * batch, object)}
    ask = partial(runtime.run, "serving_default", inputs)
    ask()
    return batch * load(lambda: nullcontext(ask), 1, seconds)[0]


def compare(folder, seconds):
    dk.export("densenet121", folder / "ours")
    keras.applications.DenseNet121(weights=None).export(folder / "usual/1", verbose=False)
    photos = {"small": jpeg(500, 375), "12 MP": jpeg(4000, 3000)}
    with (
        closing(open_runtime(folder / "ours")) as runtime,
        served(folder / "ours") as (rest_port, grpc_port),
        # Under oneDNN this model falls back to a reference convolution, and takes minutes.
        served(folder / "usual", one_dnn=False) as (usual_port, _),
    ):
        for name, photo in photos.items():
            clients = {
                "usual": partial(rest_client, usual_port, photo, as_json_pixels),
                "ready": partial(rest_client, usual_port, as_json_pixels(photo), bytes),
                "REST": partial(rest_client, rest_port, photo),
                "gRPC": partial(grpc_client, grpc_port, photo),
            }
            for client in clients.values():
                load(client, 4, requests=8)
            print(f"\n{name} JPEG, {len(photo) // 1000} kB")
            print("clients  route  images/s  p50 ms  p99 ms  of bare  of usual  of ready")
            for count in CLIENTS:
                # One client can offer only one image at a time.
                bare = partial(bare_rate, runtime, photo, 1 if count == 1 else 16, seconds / 2)
                peers = [load(clients[peer], count, seconds) for peer in ("usual", "ready")]
                # The machine's speed drifts, so the bare export runs before and after each route.
                before = bare()
                for route in ("REST", "gRPC"):
                    (rate, p50, p99), after = load(clients[route], count, seconds), bare()
                    usual, ready = (rate / peer[0] for peer in peers)
                    ratios = f"{2 * rate / (before + after):8.0%} {usual:8.1f}x {ready:8.1f}x"
                    print(f"{count:7}  {route:5} {rate:9.1f} {p50:7.0f} {p99:7.0f} {ratios}")
                    before = after


def resident_megabytes(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/monitoring/prometheus/metrics")
        text = connection.getresponse().read().decode()
    return float(re.search(r"^process_resident_memory_bytes (\S+)", text, re.MULTILINE)[1]) / 1e6


def watch_memory(folder):
    """A tiny network, so that the requests and not the arithmetic take the time."""
    dk.export(dk.create_model("densenet-bc-10-8"), folder / "tiny")
    photo, sizes = jpeg(160, 120), []
    with served(folder / "tiny") as (rest_port, grpc_port):
        for _ in range(6):
            load(partial(rest_client, rest_port, photo), 8, requests=1000)
            load(partial(grpc_client, grpc_port, photo), 8, requests=1000)
            sizes.append(f"{resident_megabytes(rest_port):.1f}")
    print(f"\nServer memory after each 2,000 of 12,000 requests: {', '.join(sizes)} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=5, help="length of each measurement")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), seconds)
        watch_memory(Path(scratch))
    print("No request failed.")
