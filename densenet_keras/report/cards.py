"""Mistakes as the report shows them: a file's name, its thumbnail and its heat map."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from densenet_keras.errors import ImageError
from densenet_keras.evaluation import Evaluation
from densenet_keras.images import white_level
from densenet_keras.images.reading import preview
from densenet_keras.report.findings import Mistake
from densenet_keras.report.heat_maps import grad_cam

if TYPE_CHECKING:
    from densenet_keras.models import Classifier

MOST_ILLUSTRATED = 12
_THUMBNAIL_SIDE = 224


class Card(NamedTuple):
    mistake: Mistake
    file: str
    # Data URLs: the photo, then perhaps its heat map.
    pictures: list[str]


def cards_for(
    mistakes: Sequence[Mistake],
    result: Evaluation,
    classifier: Classifier | None,
    with_heat_maps: bool = False,
) -> list[Card]:
    """A card for each mistake. The first few have pictures."""
    files = result.files or [f"image {row}" for row in range(result.images)]
    cards = [Card(mistake, files[mistake.row], []) for mistake in mistakes]
    if result.source is None:
        return cards
    sources = [result.source(mistake.row) for mistake in mistakes[:MOST_ILLUSTRATED]]
    white = classifier.spec.image.white if classifier else white_level(sources)
    readable = []
    for card, source in zip(cards, sources, strict=False):
        with suppress(ImageError):  # A photo that has moved since it was scored gets no picture.
            card.pictures.append(_data_url(preview(source, _THUMBNAIL_SIDE, white)))
            readable.append((card, source))
    if classifier and with_heat_maps and readable:
        suspects = [card.mistake.suspect for card, _ in readable]
        heat_maps = grad_cam(classifier, [source for _, source in readable], suspects)
        for (card, _), heat_map in zip(readable, heat_maps, strict=True):
            card.pictures.append(_data_url(heat_map.draw(_THUMBNAIL_SIDE)))
    return cards


def _data_url(picture: Image.Image) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "jpeg")
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
