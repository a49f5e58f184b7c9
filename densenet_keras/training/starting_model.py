"""The model that a training starts from, fitted to the data's classes and the images' shape."""

from dataclasses import replace

from densenet_keras.catalog import nearest_size
from densenet_keras.data import Dataset
from densenet_keras.data.examples import some_of
from densenet_keras.errors import InputError
from densenet_keras.locations import Location
from densenet_keras.models import Classifier, load_model
from densenet_keras.models.assembly import label_spec
from densenet_keras.models.loading import create_with_best_weights
from densenet_keras.models.named import from_checkpoint
from densenet_keras.models.pretrained import is_untrained
from densenet_keras.progress import remark
from densenet_keras.runs import RunRecord
from densenet_keras.runs.options import Options, parse_size
from densenet_keras.spec import ModelSpec

# Enlarging thumbnails further takes three times as long, and the blur can cost accuracy.
_INPUT_FOR_THUMBNAILS = (128, 128)


def starting_model(
    source: Classifier | Location, data: Dataset, options: Options, resumed: RunRecord | None
) -> Classifier:
    """Its spec has the data's classes. A model in memory is not changed yet."""
    if isinstance(source, Classifier):
        _require_fit(source, data, options.image_size)
        classifier = source
    elif source.kind in ("name", "checkpoint"):
        classifier = _built(source, data, options, resumed)
    else:
        classifier = _loaded(source, data, options)

    spec, weights = classifier.spec, classifier.spec.weights
    if weights is None and not is_untrained(classifier.network):  # As after `load_weights`.
        weights = "trained"
    keeps_order = spec.labels.named and set(spec.labels.names) == set(data.class_names)
    labels = label_spec(spec.labels.names if keeps_order else data.class_names, data.multi_label)
    return replace(classifier, spec=replace(spec, labels=labels, weights=weights))


def _built(
    source: Location, data: Dataset, options: Options, resumed: RunRecord | None
) -> Classifier:
    size = parse_size(resumed.image_size) if resumed else options.image_size
    is_paper = options.recipe == "paper"
    build = from_checkpoint if source.kind == "checkpoint" else create_with_best_weights
    network = build(source.text, classes=data.class_names, input_shape=size and (*size, 3))
    classifier = Classifier.of(network, source)
    spec = classifier.spec
    if not size and not is_paper and (size := _size_for(data, spec, source)):
        classifier = classifier.copy(size)
    # Runs of format 1 began with the paper's head, and must go on with it.
    keeps_head = is_paper or (resumed and resumed.format_version == 1)
    if spec.family == "densenet" and spec.weights and not keeps_head:
        return classifier.with_head_on_last_stages()
    return classifier


def _size_for(data: Dataset, spec: ModelSpec, source: Location) -> tuple[int, int] | None:
    """An input that suits these images better than the model's own, if there is one."""
    size, reasons = (spec.image.height, spec.image.width), []
    # A transformer is left alone, since it would have fewer patches to work with.
    can_shrink = source.kind == "name" and spec.weights and spec.family != "dinov2"
    if can_shrink and data.has_thumbnails:
        size, reasons = _INPUT_FOR_THUMBNAILS, ["tiny"]
    if (shaped := data.suggested_size(size)) != size:
        size, reasons = nearest_size(spec.family, shaped), [*reasons, "far from square"]
    if not reasons:
        return None
    remark(
        f"Nearly all the images are {' and '.join(reasons)}, so the input is {size[0]} x "
        f"{size[1]}. --image-size sets another."
    )
    return size


def _loaded(source: Location, data: Dataset, options: Options) -> Classifier:
    classifier = Classifier.of(load_model(source), source)
    spec, wanted = classifier.spec, set(data.class_names)
    lost = [name for name in spec.labels.names if name not in wanted]
    is_update = spec.weights == "trained" and spec.labels.named and wanted & set(spec.labels.names)
    if lost and is_update and not options.drop_classes:
        raise InputError(
            f"{source} knows {some_of(lost)}, which this data lacks, and the new model would not. "
            "Name the earlier data too, as in `train OLD_DATA NEW_DATA`, or add --drop-classes."
        )
    if lost:
        remark(f"The new model {'loses' if is_update else 'replaces'} the classes {some_of(lost)}.")
    size = (
        options.image_size if options.image_size != (spec.image.height, spec.image.width) else None
    )
    names = data.class_names if wanted != set(spec.labels.names) else None
    if classifier.is_binary and data.multi_label:
        names = data.class_names
    return classifier.copy(size, names) if size or names else classifier


def _require_fit(classifier: Classifier, data: Dataset, size: tuple[int, int] | None) -> None:
    """A model in memory is trained in place, so its shapes cannot change."""
    spec, units, names = classifier.spec, classifier.head.units, data.class_names
    is_binary = (units, len(names)) == (1, 2) and not data.multi_label
    if units != len(names) and not is_binary:
        raise InputError(
            f"The model has {units} outputs, but the data has {len(names)} classes "
            f"({some_of(names)}). Build it with classes=data.class_names."
        )
    if set(spec.labels.names) not in (set(names), set(map(str, range(units)))):
        raise InputError(
            f"The model's classes are {some_of(spec.labels.names)}, but the data's are "
            f"{some_of(names)}. Build it with classes=data.class_names."
        )
    if size and (spec.image.height, spec.image.width) != size:
        raise InputError(
            f"The model was built for {spec.image.height} x {spec.image.width} images. Build it "
            f"with input_shape={(*size, 3)}, or give fine_tune its name or file instead."
        )
