"""`export`: from a model and the user's choices to the next version of an export."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from densenet_keras.data import Dataset
from densenet_keras.errors import InputError
from densenet_keras.evaluation.abstention import check_target_precision, unsure_cut
from densenet_keras.exporting import cascades, formats
from densenet_keras.exporting.checks import true_float32
from densenet_keras.exporting.fitting_images import answers_to, int8_images, unlearned_images
from densenet_keras.exporting.formats.to_keras import write_stock_layers
from densenet_keras.exporting.guide import write_guide
from densenet_keras.exporting.publishing import (
    publish,
    require_like_versions,
    require_nothing_lost,
    require_room,
    staging_folder,
)
from densenet_keras.exporting.saved_model import write_saved_model
from densenet_keras.inference.early_exit import Cascade
from densenet_keras.inference.graphs import Graphs, in_float32
from densenet_keras.inference.runtime import PortableRuntime
from densenet_keras.models import Classifier, ModelSource, open_classifier
from densenet_keras.progress import remark
from densenet_keras.task import Task

FORMATS = ("savedmodel", *formats.FORMATS, "keras")


def export(
    model: ModelSource | Cascade,
    directory: str | PathLike[str],
    *,
    format: str | None = None,
    int8: bool = False,
    adaptive: bool = False,
    budget: float | None = None,
    exit: int | None = None,
    data: Dataset | Any | None = None,
    target_precision: float | None = None,
    force: bool = False,
) -> Path:
    """Add the next version to a model base path, and return its folder.

    The version appears whole, and only after its answers have been compared with the model's.

    >>> export("runs/photos", "models/photos")  # models/photos/1

    Args:
        model: A Keras model, run folder, `.keras` file, pretrained name or cascade.
        directory: The base path, which TF Serving or `Server` is given.
        format: "savedmodel", "onnx", "openvino", "litert", or "keras" for a copy in stock layers.
            The default is "savedmodel", or "openvino" with `int8`.
        int8: Quantise, and refuse the result if it clearly loses more than a point.
        adaptive: Let easy images leave early; see `adaptive`.
        budget: As `adaptive`, within this share of the multiply-adds.
        exit: Stop at this exit of an MSDNet.
        data: The images for `int8`, `adaptive` and `target_precision`. A run folder knows its own.
        target_precision: Mark answers `unsure`, so that the others are right this often.
        force: Publish although classes of the newest version, or its `unsure`, would be lost.
    """
    base, format = Path(directory).expanduser(), format or ("openvino" if int8 else "savedmodel")
    cascade = model if isinstance(model, Cascade) else None
    adaptive = adaptive or budget is not None or cascade is not None
    uses_data = int8 or target_precision is not None or (adaptive and not cascade)
    _require_sense(format, int8, adaptive, exit, target_precision)
    if data is not None and not uses_data:
        raise InputError(
            "A cascade has been fitted already. Leave out data."
            if cascade
            else "Only --int8, --adaptive and --target-precision use --data. Leave it out."
        )
    require_like_versions(base, format)

    with staging_folder(base) as staged:
        with true_float32():
            classifier = cascade.classifier if cascade else open_classifier(model)
        if not force:
            require_nothing_lost(base, classifier.spec.labels.names, target_precision is not None)
        if int8 and classifier.spec.family == "dinov2":
            raise InputError(
                "--int8 quantises convolutions, and a transformer has next to none. Leave it out, "
                "or let this model teach a DenseNet with `train --unlabelled`."
            )
        require_room(base, 4 * classifier.network.count_params())
        if adaptive:
            cascade = cascade or cascades.adaptive(classifier, data, budget=budget)
            cascade = cascade if budget is None else cascade.with_budget(budget)
        with true_float32():
            classifier = in_float32(cascade.classifier if cascade else classifier.at_exit(exit))
            thresholds = cascade.thresholds if cascade else None
            _write(staged, classifier, thresholds, format, int8, data, target_precision)
        if format != "keras":
            write_guide(base, staged.parent)
        return publish(staged, base)


def _write(
    folder: Path,
    classifier: Classifier,
    thresholds: tuple[float, ...] | None,
    format: str,
    int8: bool,
    data: Any,
    target_precision: float | None,
) -> None:
    if format == "keras":
        write_stock_layers(folder, classifier)
        return
    write: Callable[..., None] = write_saved_model
    if format != "savedmodel":
        images = int8_images(classifier, data) if int8 else None
        write = partial(formats.write_format, format=format, int8=images)
    if target_precision is not None:
        find_cut = _cut_finder(classifier, data, target_precision)
        cut, outcome = find_cut(Graphs.of(classifier, thresholds).router())
        if int8:  # Its scores differ a little, and the promise is about those.
            write(folder, classifier, thresholds)
            with closing(PortableRuntime(folder)) as runtime:
                cut, outcome = find_cut(runtime.from_pixels)
        remark(outcome)
        classifier = replace(classifier, spec=replace(classifier.spec, unsure_below=cut))
    write(folder, classifier, thresholds)


def _cut_finder(
    classifier: Classifier, data: Any, precision: float
) -> Callable[[Callable], tuple[float, str]]:
    """From any form of the classifier to its `unsure_below`, and a sentence about it."""
    spec, images = classifier.spec, unlearned_images(classifier, data)
    task = Task.of(spec.labels)
    truth = task.encode(images.labels_by(spec.labels.names))

    def find_cut(network: Callable) -> tuple[float, str]:
        answers = answers_to(network, images, spec.image, "Finding the cut")["probabilities"]
        confidence = task.confidence(answers)
        cut = unsure_cut(confidence, task.is_right(answers, truth), precision, images.units)
        return cut, (
            f"Answers with a confidence under {cut:.4f} are unsure: {(confidence < cut).mean():.0%}"
            f" of {len(images):,} held-out images. On images like those, the others are right at "
            f"least {100 * precision:g}% of the time, with 95% certainty."
        )

    return find_cut


def _require_sense(
    format: str, int8: bool, adaptive: bool, exit: int | None, target_precision: float | None
) -> None:
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if format == "keras" and (int8 or adaptive or target_precision is not None):
        raise InputError(
            "The keras format is a plain copy of the network. Choose another format for --int8, "
            "--adaptive and --target-precision."
        )
    if adaptive and exit is not None:
        raise InputError("An adaptive export chooses an exit for each image. Leave out --exit.")
    if int8 and format == "savedmodel":
        raise InputError("TF Serving has no fast int8. Leave out --format, or name another.")
    if target_precision is not None:
        check_target_precision(target_precision)
    if format in formats.FORMATS:
        formats.require_format(format)
