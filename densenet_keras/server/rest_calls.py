"""The REST calls: from a URL and a body to the JSON of the reply."""

import gzip
import io
import json
import re
import zlib
from typing import Any
from urllib.parse import unquote

import numpy as np
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest
from tensorflow_serving.apis.model_pb2 import ModelSpec

from densenet_keras.server import json_tensors, limits
from densenet_keras.server.faults import Fault, too_large
from densenet_keras.server.service import ModelService

_MODEL_URL = re.compile(
    r"(?i:/v1/models/(?P<name>[^/:]+)"
    r"(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?)"
    r"(?P<call>|/metadata|/spec|:predict|:classify)"
)


def parse_url(method: str, path: str) -> tuple[ModelSpec, str]:
    """The model that a URL addresses, and the call: status, metadata, spec, predict or classify."""
    if method == "GET" and path.lower() == "/v1/models":
        raise Fault("Missing model name in request.")
    match = _MODEL_URL.fullmatch(path)
    if not match or method != ("POST" if match["call"].startswith(":") else "GET"):
        raise Fault(f"Malformed request: {method} {path}")
    wanted = ModelSpec(name=_url_text(match["name"]))
    if match["version"]:
        wanted.version.value = int(match["version"])
    elif match["label"]:
        wanted.version_label = _url_text(match["label"])
    return wanted, match["call"][1:] or "status"


def _url_text(part: str) -> str:
    return unquote(part.encode(errors="replace"))


def status(service: ModelService, wanted: ModelSpec) -> dict[str, Any]:
    return _as_dict(service.status(wanted))


def metadata(service: ModelService, wanted: ModelSpec) -> dict[str, Any]:
    loaded = service.find(wanted)
    return {
        "model_spec": _as_dict(service.answered_by(loaded)),
        "metadata": {"signature_def": _as_dict(service.signatures(loaded))},
    }


def _as_dict(message: Message) -> dict[str, Any]:
    return MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def predict(service: ModelService, wanted: ModelSpec, zipped: bool, body: bytes) -> tuple[str, int]:
    """The JSON of the reply, and the version that answered. This is for a worker to run."""
    with service.queue.turn("parse"):
        request, name = json_tensors.parse_request(_inflate(body) if zipped else body)
        loaded = service.find(wanted)
        signatures = loaded.runtime.signatures
        if name not in signatures:
            raise Fault(
                f'Serving signature name: "{name}" not found in signature def. '
                f"Choose from {', '.join(signatures)}."
            )
        inputs = json_tensors.read_inputs(request, signatures[name].inputs)
        as_rows = "instances" in request
        del request  # It can be many times the size of its tensors.
    outputs = service.run("Predict", loaded, name, inputs)
    return json.dumps(json_tensors.write_outputs(outputs, as_rows=as_rows)), loaded.number


def classify(
    service: ModelService, wanted: ModelSpec, zipped: bool, body: bytes
) -> tuple[str, int]:
    """As `predict`, for the Classify call."""
    with service.queue.turn("parse"):
        request, name = json_tensors.parse_request(_inflate(body) if zipped else body)
        message = ClassificationRequest(model_spec=wanted)
        message.model_spec.signature_name = name
        json_tensors.read_examples(request, into=message.input)
        del request
    response = service.classify(message)
    results = []
    for result in response.result.classifications:
        scores = np.array([entry.score for entry in result.classes], np.float32)
        labels = [entry.label for entry in result.classes]
        results.append(list(zip(labels, json_tensors.plain_values(scores), strict=True)))
    return json.dumps({"results": results}), response.model_spec.version.value


def _inflate(body: bytes) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Fault(f"The body is not the gzip stream that its header says: {error}") from None
    if len(inflated) > limits.MAX_BODY_BYTES:
        raise too_large("The inflated body")
    return inflated
