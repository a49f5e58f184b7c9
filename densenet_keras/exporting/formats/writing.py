"""Writes one version in a portable format, and checks it."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from textwrap import shorten
from types import ModuleType

from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.exporting.checks import check_every_exit
from densenet_keras.exporting.fitting_images import Int8Images, answers_to, batches_of
from densenet_keras.exporting.formats.converting import Feeds
from densenet_keras.exporting.formats.equalising import equalised
from densenet_keras.exporting.formats.int8_verdict import Verdict
from densenet_keras.inference.folding import inputs_of
from densenet_keras.inference.graphs import Graphs
from densenet_keras.inference.routing import PIXELS, Router, joined
from densenet_keras.inference.runtime import PortableRuntime
from densenet_keras.inference.runtime.interface import write_description
from densenet_keras.inference.runtime.portable import step_files
from densenet_keras.models import Classifier
from densenet_keras.progress import remark
from densenet_keras.spec import ModelSpec
from densenet_keras.task import Task

FORMATS = ("onnx", "openvino", "litert")
_HOW_TO_USE = {
    "input": "pixels: uint8 RGB, [N, image.height, image.width, 3], not normalised.",
    "resizing": "If image.crop is null, resize the whole picture to that size. Otherwise scale it "
    "to cover size / crop, keeping its shape, and cut out the centre.",
    "outputs": "probabilities, in the order of labels.names; features, the pooled embedding. If "
    "there are labels.thresholds, each label whose probability reaches its own is present. "
    "Some models add unfamiliar and unsure, true or false for each image.",
}


def require_format(format: str) -> None:
    """Refuse a format whose extra is missing. The extras cover int8 too."""
    _writer(format)


def _writer(format: str) -> ModuleType:
    return import_module(f"{__package__}.to_{format}")


def write_format(
    folder: Path,
    classifier: Classifier,
    thresholds: Sequence[float] | None,
    format: str,
    int8: Int8Images | None,
) -> None:
    """Write the model, and raise unless it answers as Keras does."""
    spec = classifier.spec
    graphs = Graphs.of(equalised(classifier) if int8 else classifier, thresholds).self_contained()
    if int8 is None:
        with closing(_converted(folder, graphs, spec, format, None)) as runtime:
            check_every_exit(runtime.router, classifier)
        return
    float32 = graphs.router()
    check_every_exit(float32, classifier)
    remark(f"Calibrating int8 on {len(int8.calibration)} images.")
    calibration = _calibration(graphs, float32, int8, spec)
    with closing(_converted(folder, graphs, spec, format, calibration)) as runtime:
        verdict = _judge(float32, runtime.router, int8, spec)
    if not verdict.passes:
        raise DenseNetKerasError(
            f"The export was not published, because it loses more than a point. {verdict} "
            "Export without --int8, or give --data more like the images that the model knows."
        )
    remark(str(verdict))


def _calibration(
    graphs: Graphs, router: Router, images: Int8Images, spec: ModelSpec
) -> list[Feeds]:
    """Each graph's inputs. Later exits may read maps, which only the earlier ones can give."""
    names = [[given.name for given in inputs_of(graph)] for graph in graphs.steps]
    batches = []
    for pixels in batches_of(images.calibration, spec.image):
        state = {PIXELS: pixels}
        for step in router.steps[:-1]:
            state |= step(state)
        batches.append(state)
    state, rows = joined(batches), range(len(images.calibration))
    return [[{name: state[name][row : row + 1] for name in own} for row in rows] for own in names]


def _converted(
    folder: Path, graphs: Graphs, spec: ModelSpec, format: str, calibration: list[Feeds] | None
) -> PortableRuntime:
    write_description(folder, spec, graphs.exits)
    public = replace(spec, seen="", held_out="", familiar="").to_dict()
    precision = "int8" if calibration else "float32"
    description = json.dumps(public | {"precision": precision} | _HOW_TO_USE)
    try:
        for index, file in enumerate(step_files(folder, format, graphs.exits)):
            feeds = calibration[index] if calibration else None
            _writer(format).write(file, graphs.steps[index], description, feeds)
        return PortableRuntime(folder)
    except OSError:
        raise
    except Exception as error:  # Each converter has its own types, with no common base.
        reason = shorten(str(error.__cause__ or error), 500)
        raise InputError(
            f"The model cannot be converted to {format}. If it has layers of your own, replace "
            f"them with stock Keras layers, or export a SavedModel. The converter says: {reason}"
        ) from error


def _judge(float32: Router, int8: Router, images: Int8Images, spec: ModelSpec) -> Verdict:
    before, after = (
        answers_to(network, images.judging, spec.image, "Judging int8")["probabilities"]
        for network in (float32, int8)
    )
    task, names = Task.of(spec.labels), spec.labels.names
    truth = task.encode(images.judging.labels_by(names)) if images.labelled else None
    return Verdict(task, before, after, truth)
