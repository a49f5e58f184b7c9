"""Writes one version in a portable format, and checks it."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from itertools import islice
from pathlib import Path
from textwrap import shorten
from types import ModuleType
from typing import Any

import keras
import numpy as np

from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.exporting.checks import require_close
from densenet_keras.exporting.formats.equalising import equalised
from densenet_keras.exporting.formats.int8_images import Int8Images, choose_images, readable
from densenet_keras.exporting.formats.int8_verdict import Verdict
from densenet_keras.exporting.samples import sample_inputs
from densenet_keras.images import read_pixels
from densenet_keras.inference.folding import Network, folded_graph
from densenet_keras.inference.runtime import MODEL_FILES, PortableRuntime
from densenet_keras.models import probabilities, spec_of
from densenet_keras.progress import progress_bar, remark
from densenet_keras.spec import ModelSpec

FORMATS = ("onnx", "openvino", "litert")
_IMAGES_AT_ONCE = 8
_HOW_TO_USE = {
    "input": "pixels: uint8 RGB, [N, image.height, image.width, 3], not normalised.",
    "resizing": "If image.crop is null, resize the whole picture to that size. Otherwise scale it "
    "to cover size / crop, keeping its shape, and cut out the centre.",
    "outputs": "probabilities, in the order of labels.names; features, the pooled embedding. If "
    "there are labels.thresholds, each label whose probability reaches its own is present.",
}


def require_format(format: str) -> None:
    """Refuse a format whose extra is missing. The extras cover int8 too."""
    _writer(format)


def _writer(format: str) -> ModuleType:
    return import_module(f"{__package__}.to_{format}")


def write_format(
    folder: Path, model: keras.Model, format: str, *, int8: bool, source: Any, data: Any
) -> None:
    """Write the model into a folder that holds its spec, and raise unless it answers as Keras does.

    `source` and `data` are the model and the images as the user named them, for `int8`.
    """
    spec = spec_of(model)
    if int8:
        _write_int8(folder, model, format, choose_images(source, data, spec.labels, spec.held_out))
        return
    with closing(_converted(folder, folded_graph(model), spec, format, None)) as runtime:
        _require_equal_answers(runtime.from_pixels, model)


def _write_int8(folder: Path, model: keras.Model, format: str, images: Int8Images) -> None:
    with equalised(model):
        spec, graph = spec_of(model), folded_graph(model)
    _require_equal_answers(graph, model)
    calibration = np.stack([pixels for _, pixels in readable(images.calibration, spec.image)])
    remark(f"Calibrating int8 on {len(calibration)} images.")
    with closing(_converted(folder, graph, spec, format, calibration)) as runtime:
        verdict = _judge(graph, runtime.from_pixels, images, spec)
    if not verdict.passes:
        raise DenseNetKerasError(
            f"The export was not published, because it loses more than a point. {verdict} "
            "Export without --int8, or give --data more like the images that the model knows."
        )
    remark(str(verdict))


def _converted(
    folder: Path, graph: Network, spec: ModelSpec, format: str, calibration: np.ndarray | None
) -> PortableRuntime:
    precision = "float32" if calibration is None else "int8"
    description = json.dumps(
        replace(spec, held_out="").to_dict() | {"precision": precision} | _HOW_TO_USE
    )
    try:
        _writer(format).write(folder / MODEL_FILES[format], graph, description, calibration)
        return PortableRuntime(folder)
    except OSError:
        raise
    except Exception as error:  # Each converter has its own types, with no common base.
        reason = shorten(str(error.__cause__ or error), 500)
        raise InputError(
            f"The model cannot be converted to {format}. If it has layers of your own, replace "
            f"them with stock Keras layers, or export a SavedModel. The converter says: {reason}"
        ) from error


def _require_equal_answers(network: Callable, model: keras.Model) -> None:
    image = spec_of(model).image
    pixels = np.stack([read_pixels(one, image) for one in sample_inputs(image)["pixels"]["images"]])
    wanted = probabilities(model, pixels)
    require_close(network(pixels)["probabilities"], wanted, "it")


def _judge(float32: Network, int8: Callable, images: Int8Images, spec: ModelSpec) -> Verdict:
    before, after, labels = [], [], []
    with progress_bar("Judging int8", len(images.judging)) as advance:
        found = readable(images.judging, spec.image)
        while batch := list(islice(found, _IMAGES_AT_ONCE)):
            pixels = np.stack([pixels for _, pixels in batch])
            before.append(float32(pixels)["probabilities"].numpy())
            after.append(int8(pixels)["probabilities"])
            labels += [example.labels for example, _ in batch]
            advance(len(batch))
    truth = None
    if images.labelled:
        marks = np.array([[name in own for name in spec.labels.names] for own in labels])
        truth = marks.astype(np.float32) if spec.labels.multi_label else marks.argmax(axis=1)
    return Verdict(spec.labels, np.concatenate(before), np.concatenate(after), truth)
