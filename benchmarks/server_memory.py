"""The peak memory of `serve` under each kind of overload, and what it keeps. Linux, two minutes.

python benchmarks/server_memory.py EXPORT [LOAD ...]
"""

import argparse
import gzip
import io
import json
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import pybase64
from PIL import Image

from densenet_keras.client.messages import DT_STRING, MESSAGES

MIB = 2**20


def as_body(*files):
    return json.dumps({"instances": [{"b64": pybase64.b64encode_as_string(f)} for f in files]})


def blank(mode, size, kind, **options):
    Image.new(mode, size).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def post(url, body, headers=()):
    with closing(HTTPConnection(url.hostname, url.port)) as connection:
        try:
            connection.request("POST", f"{url.path}:predict", body, dict(headers))
            return connection.getresponse().status
        except ConnectionError:
            return "cut off"


def call(url, message):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(url.netloc, options) as channel:
        try:
            channel.unary_unary("/tensorflow.serving.PredictionService/Predict")(message)
            return "OK"
        except grpc.RpcError as error:
            return error.code().name


def loads(rest, rpc):
    """For each kind of load, the requests that are sent at once."""
    png = as_body(blank("RGBA", (12_000, 10_000), "PNG", compress_level=1))
    jpeg = blank("RGB", (5000, 4000), "JPEG", progressive=True, subsampling=0)
    padded = blank("RGB", (8, 8), "JPEG") + bytes(74 * MIB)
    tensor = {"dtype": DT_STRING, "tensor_shape": {"dim": [{"size": 1}]}, "string_val": [padded]}
    message = MESSAGES["PredictRequest"](
        model_spec={"name": "densenet"}, inputs=[{"key": "image_bytes", "value": tensor}]
    ).SerializeToString()
    nested = gzip.compress(b'{"inputs": [' + b"[0]," * 4_000_000 + b"[0]]}")
    kinds = {
        "png": [partial(post, rest, png)] * 4,
        "jpeg": [partial(post, rest, as_body(jpeg, jpeg))] * 6,
        "rest": [partial(post, rest, as_body(padded).encode())] * 32,
        "grpc": [partial(call, rpc, message)] * 32,
        "json": [partial(post, rest, nested, {"Content-Encoding": "gzip"})] * 4,
    }
    return kinds | {"all": [request for requests in kinds.values() for request in requests]}


def gigabytes(process, kind):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{kind}:\s+(\d+)", status)[1]) * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export")
    parser.add_argument("loads", nargs="*", help="png, jpeg, rest, grpc, json or all")
    arguments = parser.parse_args()
    ports = ["--rest-port", "0", "--grpc-port", "0"]
    command = [sys.executable, "-m", "densenet_keras", "serve", arguments.export, *ports]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            _, rest, rpc = (urlsplit(server.stdout.readline().split()[1]) for _ in range(3))
            print(f"idle: {gigabytes(server, 'VmRSS'):.2f} GB")
            for name, requests in loads(rest, rpc).items():
                if arguments.loads and name not in arguments.loads:
                    continue
                Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # Resets the peak.
                with ThreadPoolExecutor(len(requests)) as threads:
                    replies = Counter(threads.map(lambda send: send(), requests))
                time.sleep(3)
                peak, kept = gigabytes(server, "VmHWM"), gigabytes(server, "VmRSS")
                print(f"{name}: {peak:.2f} GB at most, {kept:.2f} GB afterwards, {dict(replies)}")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
