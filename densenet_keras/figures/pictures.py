"""Images side by side, with captions."""

from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from PIL import Image

from densenet_keras.errors import InputError
from densenet_keras.figures.canvas import WIDTH, Canvas
from densenet_keras.images import ImageSource, upright_size, white_level
from densenet_keras.images.reading import preview

if TYPE_CHECKING:
    from densenet_keras.report import HeatMap

_LONGEST_SIDE = 448
_LETTERS_AN_INCH, _LINE_INCHES = 13, 0.2


def gallery(
    images: Sequence["ImageSource | HeatMap"], captions: Sequence[str] = (), columns: int = 6
) -> Figure:
    """A grid of files, arrays or Pillow images, or of the heat maps that `dk.grad_cam` gives.

    >>> gallery(["leaf.jpg", *dk.grad_cam(model, "leaf.jpg")], ["the photo", "the evidence"])
    """
    if len(captions) not in (0, len(images)):
        raise InputError(f"There are {len(images)} images but {len(captions)} captions.")
    if columns < 1:
        raise InputError(f"columns must be at least 1, not {columns}.")
    side, rows = WIDTH / max(columns, 3), max(1, -(-len(images) // columns))
    texts = [_wrapped(str(text), int(side * _LETTERS_AN_INCH)) for text in captions]
    lines = max((text.count("\n") + 1 for text in texts), default=0)
    figure = Canvas(rows * (side + lines * _LINE_INCHES), side * columns)
    white = white_level(image for image in images if not hasattr(image, "draw"))
    for index, image in enumerate(images):
        axes = figure.add_subplot(rows, columns, index + 1, xticks=[], yticks=[])
        axes.imshow(_picture(image, white))
        axes.spines[:].set_color("#d5dbe1")
        if texts:  # A class name with dollar signs is not a formula.
            axes.set_xlabel(texts[index], size=9, parse_math=False)
    return figure


def _wrapped(text: str, width: int) -> str:
    return "\n".join(part for line in text.splitlines() for part in wrap(line, width))


def _picture(image: "ImageSource | HeatMap", white: int | None) -> Image.Image:
    if hasattr(image, "draw"):
        return image.draw(_LONGEST_SIDE)
    return preview(image, min(_LONGEST_SIDE, max(upright_size(image))), white)
