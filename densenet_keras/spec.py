"""The record that travels with a model: what it takes in, and what its outputs mean."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from heapq import nlargest
from typing import Any, Literal, NamedTuple

from densenet_keras.errors import InputError, ServerError

FORMAT_VERSION = 2
DEFAULT_TOP = 5
# In a run folder: the model, and which images were held out.
MODEL_FILE = "model.keras"
SPLIT_FILE = "split.json"
# In a version of an export: the spec.
SPEC_FILE = "assets.extra/densenet_keras.json"


def check_format_version(stored: Mapping[str, Any], what: str) -> None:
    """Refuse a stored record that a later release wrote."""
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{what} has format version {stored['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade densenet-keras to open it."
        )


@dataclass(frozen=True)
class ImageSpec:
    """How a picture of any size becomes the network's input.

    With `crop=None` the whole picture is resized to `height` x `width`. With a fraction, it is
    scaled to cover `size / crop`, keeping its shape, and the centre is cut out.
    """

    height: int
    width: int
    crop: float | None = None
    interpolation: Literal["bicubic", "bilinear"] = "bicubic"
    # The 16-bit sample that is shown as white, such as 4095 for 12-bit data. None means 65535.
    white: int | None = None


@dataclass(frozen=True)
class Prediction:
    """The best classes for one image, best first, or the reason why it has none."""

    file: str
    classes: tuple[str, ...] = ()
    scores: tuple[float, ...] = ()
    selected: tuple[bool, ...] | None = None
    error: str | None = None
    # Of an adaptive model: the exit that answered, counted from 1.
    exit: int | None = None
    embedding: tuple[float, ...] | None = None
    # Whether the image is unlike those that the model was trained on.
    unfamiliar: bool | None = None
    # Of an export with a target precision: whether a person should decide.
    unsure: bool | None = None
    # Of a served model: the version that answered.
    version: int | None = None

    def shortened(self, top: int | None) -> Prediction:
        """The best few classes, with no embedding."""
        classes, scores = self.classes[:top], self.scores[:top]
        selected = self.selected and self.selected[:top]
        return replace(self, classes=classes, scores=scores, selected=selected, embedding=None)

    def to_dict(self) -> dict[str, Any]:
        if self.error is not None:
            return {"file": self.file, "error": self.error}
        return {key: value for key, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class LabelSpec:
    """The names of a model's outputs. Multi-label models have a threshold for each."""

    names: tuple[str, ...]
    thresholds: tuple[float, ...] | None = None
    # False where the names are only the outputs' positions, as nobody gave any.
    named: bool = field(default=True, compare=False)

    @property
    def multi_label(self) -> bool:
        return self.thresholds is not None

    @property
    def default_top(self) -> int:
        return len(self.names) if self.multi_label else min(DEFAULT_TOP, len(self.names))

    def rank(self, file: str, probabilities: Sequence[float], top: int | None = None) -> Prediction:
        """Turn one image's probabilities, in class order, into a prediction."""
        best = nlargest(top or self.default_top, range(len(self.names)), probabilities.__getitem__)
        limits = self.thresholds
        return Prediction(
            file,
            classes=tuple(self.names[i] for i in best),
            scores=tuple(float(probabilities[i]) for i in best),
            selected=tuple(bool(probabilities[i] >= limits[i]) for i in best) if limits else None,
        )


class Answer(NamedTuple):
    """What a model says of one image. A server's new version may change the labels midway."""

    labels: LabelSpec
    # An array in class order.
    probabilities: Any
    exit: int | None
    embedding: tuple[float, ...] | None
    unfamiliar: bool | None = None
    unsure: bool | None = None
    version: int | None = None

    @classmethod
    def rows(
        cls, labels: LabelSpec, outputs: Mapping[str, Any], embed: bool, version: int | None = None
    ) -> list[Answer]:
        """One for each row of a network's arrays, which are named as an export names them."""

        def optional(name: str, kind: type, row: int) -> Any:
            return kind(outputs[name][row]) if name in outputs else None

        return [
            cls(
                labels,
                probabilities,
                optional("exit", int, row),
                tuple(outputs["features"][row].tolist()) if embed else None,
                optional("unfamiliar", bool, row),
                optional("unsure", bool, row),
                version,
            )
            for row, probabilities in enumerate(outputs["probabilities"])
        ]

    def in_order_of(self, labels: LabelSpec) -> Any:
        # Thresholds lose digits on their way through a server, and a new version may move them.
        if (self.labels.names, self.labels.multi_label) != (labels.names, labels.multi_label):
            raise ServerError(
                "The server now serves a version with other labels. Start again with a new client."
            )
        return self.probabilities

    def ranked(self, file: str, top: int | None) -> Prediction:
        extras = self._asdict()
        ranking = extras.pop("labels").rank(file, extras.pop("probabilities").tolist(), top)
        return replace(ranking, **extras)


@dataclass(frozen=True)
class ModelSpec:
    """Everything that prediction, training and export need to know beside the weights."""

    image: ImageSpec
    labels: LabelSpec
    # The published weights that the model started from, or "trained" once it has learned here.
    weights: str | None = None
    # Chooses the published schedule, such as "densenet" or "wide-resnet".
    family: str | None = None
    # Hashes of the images that it has learned or been validated on; see `data.Seen`.
    seen: str = field(default="", repr=False)
    # What format 1 kept in place of `seen`: checksums of the validation images.
    held_out: str = field(default="", repr=False)
    # A summary of the training images' features, from which `unfamiliar` is computed.
    familiar: str = field(default="", repr=False)
    # Of an export with a target precision: the confidence below which an answer is `unsure`.
    unsure_below: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> ModelSpec:
        check_format_version(stored, "This model")
        # Pydantic takes a tenth of a second to import, which a remote client need not pay.
        from pydantic import TypeAdapter

        return TypeAdapter(cls).validate_python(stored)
