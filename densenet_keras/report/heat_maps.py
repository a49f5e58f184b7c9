"""Grad-CAM (Selvaraju et al., 2017): where in a photo the evidence for a class lies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from densenet_keras.data.examples import some_of
from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import ImageSource, named_images, read_pixels, seen_box
from densenet_keras.models import at_exit, head_of, open_model, spec_of
from densenet_keras.models.anatomy import (
    activate,
    as_input,
    call_for_inference,
    logits_from,
    replay,
)
from densenet_keras.models.loading import ModelSource
from densenet_keras.spec import ImageSpec

_BATCH_SIZE = 8
# From no evidence to the most: red, green, blue and opacity.
_COLOURS = np.array([(20, 0, 80, 110), (150, 30, 120, 90), (250, 90, 20, 130), (255, 240, 80, 160)])


@dataclass(frozen=True)
class HeatMap:
    """`values` run from 0 to 1, and cover the part of the upright photo that the network saw."""

    file: str
    class_name: str
    score: float
    values: np.ndarray
    source: ImageSource
    seen_as: ImageSpec

    def draw(self, longest_side: int | None = None) -> Image.Image:
        """The original photo, upright, with the map over it."""
        photo = Image.fromarray(read_pixels(self.source))
        box = np.array(seen_box(photo.height, photo.width, self.seen_as), float)
        if longest_side:
            scale = longest_side / max(photo.size)
            photo = photo.resize([max(1, round(side * scale)) for side in photo.size])
            box *= scale
        left, top, right, bottom = box.round().astype(int).tolist()
        size = (max(1, right - left), max(1, bottom - top))
        heat = Image.fromarray(self.values).resize(size, Image.Resampling.BICUBIC)
        levels = (np.asarray(heat).clip(0, 1) * 255).astype(np.uint8)
        stops = np.linspace(0, 255, len(_COLOURS))
        palette = np.stack([np.interp(range(256), stops, part) for part in _COLOURS.T], axis=1)
        overlay = Image.fromarray(palette.astype(np.uint8)[levels])
        photo.paste(overlay, (left, top), overlay)
        return photo


def grad_cam(
    model: ModelSource, images: Any, class_name: str | Sequence[str] | None = None
) -> list[HeatMap]:
    """A heat map for each image: of its best class, or of one named for all or for each.

    >>> grad_cam("runs/photos", "leaf.jpg")[0].draw().save("why.png")

    A model with several exits is explained at its last; `at_exit` gives the others.
    """
    model = at_exit(model)
    spec, named = spec_of(model), list(named_images(images))
    names = spec.labels.names
    wanted = [class_name] * len(named) if isinstance(class_name, str) else class_name or []
    if unknown := set(wanted) - set(names):
        raise InputError(f"The model has no class {some_of(unknown)}. It has {some_of(names)}.")

    heat_maps = []
    for start in range(0, len(named), _BATCH_SIZE):
        batch = named[start : start + _BATCH_SIZE]
        pixels = np.stack([read_pixels(source, spec.image) for _, source in batch])
        classes = [names.index(name) for name in wanted[start : start + _BATCH_SIZE]]
        for (file, source), logits, index, values in zip(
            batch, *_evidence(model, pixels, classes), strict=True
        ):
            score = float(activate(logits, spec.labels)[index])
            heat_maps.append(HeatMap(file, names[index], score, values, source, spec.image))
    return heat_maps


def _evidence(
    model: keras.Model, pixels: np.ndarray, classes: Sequence[int]
) -> tuple[np.ndarray, Sequence[int], np.ndarray]:
    """The logits, the classes explained (the best, if none are given), and their evidence."""
    head, found = head_of(model), {}

    def call(operation: Any, *arguments: Any, **keywords: Any) -> tf.Tensor:
        if isinstance(operation, keras.Model):
            return replay(operation, arguments[0], call)
        if operation is head:
            found["logits"] = logits_from(head, arguments[0])
        outputs = call_for_inference(operation, *arguments, **keywords)
        # An exit's own convolutions shrink the maps to almost a point, so take those it is given.
        if len(outputs.shape) == 4 and not operation.name.startswith(f"{head.name}_"):
            tape.reset()  # Only what follows the last maps needs a gradient.
            tape.watch(outputs)
            found["maps"] = outputs
        return outputs

    with tf.GradientTape(watch_accessed_variables=False) as tape:
        replay(model, as_input(pixels, model.inputs[0].shape[-1]), call)
        classes = classes or np.argmax(found["logits"], axis=1).tolist()
        chosen = tf.gather(found["logits"], classes, batch_dims=1)
    weights = tf.reduce_mean(tape.gradient(chosen, found["maps"]), (1, 2), keepdims=True)
    evidence = np.maximum(tf.reduce_sum(weights * found["maps"], -1), 0).astype(np.float32)
    peaks = np.maximum(evidence.max((1, 2), keepdims=True), np.finfo(np.float32).tiny)
    return found["logits"].numpy(), classes, evidence / peaks


def save_heat_maps(
    model: ModelSource, images: Any, folder: Path, class_name: str | None = None
) -> Iterator[tuple[str, str | ImageError]]:
    """Draw each image's heat map into a new file. Yields its name, and what became of it."""
    model = open_model(model)
    for file, source in named_images(images):
        try:
            (heat_map,) = grad_cam(model, [source], class_name)
        except ImageError as error:
            yield file, error
            continue
        folder.mkdir(parents=True, exist_ok=True)
        suffixes = (f"-{number}" * (number > 1) for number in count(1))
        targets = (folder / f"{Path(file).stem}-gradcam{suffix}.png" for suffix in suffixes)
        target = next(target for target in targets if not target.exists())
        heat_map.draw().save(target, compress_level=1)
        yield file, f"{heat_map.class_name} {heat_map.score:.1%}, drawn in {target}"
