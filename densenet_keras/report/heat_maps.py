"""Heat maps: where in a photo the evidence for a class lies.

TensorFlow is imported late, so that a report on an export or a server does without it.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from densenet_keras.data.examples import some_of
from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import ImageSource, named_images, read_pixels, seen_box, upright_size
from densenet_keras.images.listing import heat_map_name
from densenet_keras.images.reading import preview
from densenet_keras.spec import ImageSpec

if TYPE_CHECKING:
    from densenet_keras.models import ModelSource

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
        photo = preview(self.source, longest_side, self.seen_as.white)
        height, width = upright_size(self.source)
        scale = max(photo.size) / max(height, width)
        box = scale * np.array(seen_box(height, width, self.seen_as))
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
    model: "ModelSource", images: Any, class_name: str | Sequence[str] | None = None
) -> list[HeatMap]:
    """A heat map for each image: of its best class, or of one named for all or for each.

    >>> grad_cam("runs/photos", "leaf.jpg")[0].draw().save("why.png")

    A model with several exits is explained at its last; `at_exit` gives the others.
    """
    from densenet_keras.models import open_classifier
    from densenet_keras.report.evidence import evidence_in

    classifier, named = open_classifier(model).at_exit(), list(named_images(images))
    image, names = classifier.spec.image, classifier.spec.labels.names
    wanted = [class_name] * len(named) if isinstance(class_name, str) else class_name or []
    if unknown := set(wanted) - set(names):
        raise InputError(f"The model has no class {some_of(unknown)}. It has {some_of(names)}.")
    if len(wanted) not in (0, len(named)):
        raise InputError(
            f"There are {len(named)} images but {len(wanted)} class names. Give one name, or one "
            "for each image."
        )

    heat_maps = []
    for start in range(0, len(named), _BATCH_SIZE):
        batch = named[start : start + _BATCH_SIZE]
        pixels = np.stack([read_pixels(source, image) for _, source in batch])
        classes = [names.index(name) for name in wanted[start : start + _BATCH_SIZE]]
        for (file, source), scores, index, values in zip(
            batch, *evidence_in(classifier, pixels, classes), strict=True
        ):
            score = float(scores[index])
            heat_maps.append(HeatMap(file, names[index], score, values, source, image))
    return heat_maps


def save_heat_maps(
    model: "ModelSource", images: Any, folder: Path, class_name: str | None = None
) -> Iterator[tuple[str, str | ImageError]]:
    """Draw each image's heat map into a new file. Yields its name, and what became of it."""
    from densenet_keras.models import open_classifier

    classifier = open_classifier(model).at_exit()
    for file, source in named_images(images):
        try:
            (heat_map,) = grad_cam(classifier, [source], class_name)
        except ImageError as error:
            yield file, error
            continue
        folder.mkdir(parents=True, exist_ok=True)
        targets = (folder / heat_map_name(file, number) for number in count(1))
        target = next(target for target in targets if not os.path.lexists(target))
        heat_map.draw().save(target, compress_level=1)
        yield file, f"{heat_map.class_name} {heat_map.score:.1%}, drawn in {target}"
