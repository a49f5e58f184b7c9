"""Runs an export on a request's images, in steps that each take little time and memory."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from PIL import Image
from tensorflow.core.example.example_pb2 import Example

from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import (
    geometry,
    read_pixels,
    upright_size,
)
from densenet_keras.inference.runtime import IMAGE_FEATURE, Runtime
from densenet_keras.inference.runtime.decoding import checked_headers, file_in
from densenet_keras.server import limits
from densenet_keras.server.faults import Fault, check_batch_size
from densenet_keras.server.memory import trim_heap
from densenet_keras.server.work_queue import WorkQueue
from densenet_keras.spec import ImageSpec

type Tensors = dict[str, np.ndarray]
# With oneDNN on, TensorFlow never returns the memory of a tensor. So Pillow decodes the images
# that would make large ones. JPEG files do not, since the graph decodes them at a reduced size.
_MOST_PIXELS_FOR_GRAPH = 2_000_000


def run_in_parts(
    runtime: Runtime, signature: str, inputs: Mapping[str, np.ndarray], queue: WorkQueue
) -> Tensors:
    """As `runtime.run`, for an export of ours, whose signatures answer each image on its own."""
    [(key, given)] = inputs.items()
    if not runtime.signatures[signature].inputs[key].accepts(given.shape) or not len(given):
        return runtime.run(signature, inputs)
    check_batch_size(len(given))
    parts: Iterable[np.ndarray]
    if key == "images":
        parts = np.split(given, range(limits.PART_IMAGES, len(given), limits.PART_IMAGES))
    elif key == "inputs":
        groups = _file_parts([file_in(example) for example in given], runtime.spec.image, queue)
        parts = (np.array([_example_of(file) for file in files], object) for files in groups)
    else:
        parts = (np.array(files, object) for files in _file_parts(given, runtime.spec.image, queue))

    answers, done = [], 0
    for part in parts:
        try:
            with queue.turn("run"):
                answers.append(runtime.run(signature, {key: part}))
        except InputError as refusal:
            raise Fault(_renumbered(str(refusal), first=done)) from None
        done += len(part)
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def _renumbered(refusal: str, first: int) -> str:
    """The graph counts images from the start of a part, and the client from that of its request."""
    return re.sub(r"^Image (\d+):", lambda found: f"Image {first + int(found[1])}:", refusal)


def _file_parts(
    files: Sequence[bytes] | np.ndarray, spec: ImageSpec, queue: WorkQueue
) -> Iterator[list[bytes]]:
    part: list[bytes] = []
    part_pixels = 0
    # The graph would refuse the same files, but only on reaching their part.
    headers = checked_headers(files)
    for position, (file, header) in enumerate(zip(files, headers, strict=True)):
        pixels = header.height * header.width
        if pixels > (limits.PART_PIXELS if header.is_jpeg else _MOST_PIXELS_FOR_GRAPH):
            try:
                file, pixels = shrunk(file, spec, queue), 0
            except ImageError as error:
                raise Fault(f"Image {position}: {error}") from None
        if len(part) == limits.PART_IMAGES or part_pixels + pixels > limits.PART_PIXELS:
            yield part
            part, part_pixels = [], 0
        part.append(file)
        part_pixels += pixels
    yield part


def decode_in_turn(file: bytes, spec: ImageSpec, queue: WorkQueue) -> Image.Image:
    """The picture fitted to `spec`, once there is room in memory to decode it."""
    is_large = math.prod(upright_size(file)) > limits.LARGE_IMAGE_PIXELS
    with queue.turn("large image" if is_large else "run"):
        try:
            return Image.fromarray(read_pixels(file, spec))
        finally:
            if is_large:  # Or the next would add its memory to what this thread has kept.
                trim_heap()


def shrunk(file: bytes, spec: ImageSpec, queue: WorkQueue) -> bytes:
    """A small file from which the graph gets exactly the pixels that it would get from `file`."""
    fitted = decode_in_turn(file, spec, queue)
    # The graph will not rescale a picture of this size, only cut its centre out.
    height, width = (math.floor(side / (spec.crop or 1)) for side in (spec.height, spec.width))
    placed = geometry.fit(height, width, spec)
    canvas, encoded = Image.new("RGB", (width, height)), io.BytesIO()
    canvas.paste(fitted, (placed.left, placed.top))
    canvas.save(encoded, "BMP")
    return encoded.getvalue()


def _example_of(file: bytes) -> bytes:
    feature = {IMAGE_FEATURE: {"bytes_list": {"value": [file]}}}
    return Example(features={"feature": feature}).SerializeToString()
