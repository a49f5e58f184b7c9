"""The page at `/`, and the answers that it shows."""

import html
import io
import json
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np
import pybase64
from tensorflow_serving.apis.model_pb2 import ModelSpec as WantedModel

from densenet_keras.images import read_header, upright_size
from densenet_keras.inference.runtime import DEFAULT_SIGNATURE
from densenet_keras.server import json_tensors
from densenet_keras.server.image_runs import decode_in_turn, shrunk
from densenet_keras.server.service import ModelService
from densenet_keras.server.work_queue import WorkQueue
from densenet_keras.spec import ImageSpec

# The page posts a file as it is, under this type, to the usual Predict URL. So whatever guards
# that URL guards the page too, and browsers stop other sites' pages from sending one.
PHOTO_TYPE = "application/vnd.densenet-keras.photo"
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src blob: data:; connect-src 'self'"
)
_PREVIEW_SIDE = 352


def render(model_name: str) -> str:
    template = (files(__package__) / "page.html").read_text(encoding="utf-8")
    return template.replace("PHOTO_TYPE", PHOTO_TYPE).replace("MODEL_NAME", html.escape(model_name))


def answer(service: ModelService, wanted: WantedModel, photo: bytes) -> tuple[str, int]:
    """The JSON for a photo's card, and the version that answered.

    A file that the graph cannot read, such as a phone's HEIC, is read as the client reads it.
    """
    loaded = service.find(wanted)
    spec = loaded.runtime.spec
    card: dict[str, Any] = {"version": loaded.number}
    if read_header(photo).refusal:
        card["preview"] = _preview(photo, spec.image, service.queue)
        photo = shrunk(photo, spec.image, service.queue)
    inputs = {"image_bytes": np.array([photo], object)}
    outputs = service.run("Predict", loaded, DEFAULT_SIGNATURE, inputs)
    card |= {key: json_tensors.plain_values(rows)[0] for key, rows in outputs.items()}
    if spec.labels.thresholds:
        thresholds = dict(zip(spec.labels.names, spec.labels.thresholds, strict=True))
        card["thresholds"] = [thresholds[name] for name in card["classes"]]
    return json.dumps(card), loaded.number


def _preview(photo: bytes, spec: ImageSpec, queue: WorkQueue) -> str:
    """Browsers cannot show most of the formats that need converting."""
    sides = upright_size(photo)
    height, width = (max(1, side * _PREVIEW_SIDE // max(sides)) for side in sides)
    small, encoded = replace(spec, height=height, width=width, crop=None), io.BytesIO()
    decode_in_turn(photo, small, queue).save(encoded, "JPEG")
    return f"data:image/jpeg;base64,{pybase64.b64encode_as_string(encoded.getvalue())}"
