"""Learning from unlabelled photos. A stronger network labels them, and lends its features."""

from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np

from densenet_keras.catalog import nearest_size
from densenet_keras.evaluation.calibration import fit_temperature
from densenet_keras.images import read_pixels
from densenet_keras.inference.folding import fold
from densenet_keras.models import create_model
from densenet_keras.progress import remark
from densenet_keras.spec import ImageSpec
from densenet_keras.task import Task
from densenet_keras.training.devices import Devices
from densenet_keras.training.frozen import store_outputs
from densenet_keras.training.inputs import Images, Load, StoredArray, Targets
from densenet_keras.training.logistic import TIGHT, Logistic

TEACHER = "dinov2-small"
# The teacher sees each image in the student's shape, at about this side.
TEACHER_SIDE = 224
# A photo is unrelated if it is further from every labelled image than all but this share of
# those are from each other.
_OUTLYING_SHARE = 0.02
_MOST_REFERENCES, _ROWS_AT_ONCE = 2000, 2048
# Fewer photos could gain less than the teacher's mistakes on them could lose.
_FEWEST_PHOTOS = 50
# How much say a head on the student's own features may have, beside the teacher's.
_STUDENT_SHARES = (0.0, 0.3, 0.6)
# Few labels often favour a share by chance, so their evidence counts for only this much.
_TEMPERING = 0.25
# Self-training: its rounds, the most photos in one, and the factor that sharpens their labels.
_ROUNDS, _MOST_FOR_SELF_TRAINING, _SHARPENING = 4, 5000, 3.0
# On a less even pool, self-training splits the commonest class among the others.
_LEAST_EVENNESS = 0.8
# Small weights, so that a head follows what many photos agree on, and not each one's mistake.
_CAUTIOUS = Logistic(prior_variance=5.0, least_deviation=1e-4)

# Some features of each image, and the share that their head has in the teacher's logits.
type Views = list[tuple[Load, float]]


@dataclass(frozen=True)
class Lesson:
    # The labelled images, and then the photos that the teacher has labelled.
    targets: Targets
    # Which features the teacher's head reads, in words.
    teacher: str
    # Gives the teacher's logits for some rows.
    logits: Load


@dataclass(frozen=True)
class _LabelShift:
    """How the classes' shares of the photos differ from their shares of the labelled images."""

    # For each class, the first share over the second.
    ratios: np.ndarray
    # 1 where the shares agree. For even labels and photos of only one of N classes, 1 / N.
    evenness: float

    @classmethod
    def of(cls, marks: np.ndarray, logits: np.ndarray) -> _LabelShift:
        shares = np.bincount(logits.argmax(axis=1), minlength=marks.shape[1]) / len(logits)
        ratios = shares / np.maximum(marks.mean(axis=0), 1 / len(marks))
        return cls(ratios, float(1 / (shares @ ratios)))

    def weights(self, probabilities: np.ndarray) -> np.ndarray:
        """Less for a photo that is doubtful or of a class in excess, and for an uneven pool.

        None counts for more than a label: a scarce class's photos are mostly the others' strays.
        """
        excess = np.maximum(probabilities @ self.ratios, 1)
        return self.evenness * probabilities.max(axis=1) ** 2 / excess


def run_teacher(
    images: Images, image: ImageSpec, devices: Devices, precision: str, folder: Path | None
) -> Load:
    """The teacher's features of every image: its class token, then its mean patch."""
    scale = TEACHER_SIDE / (image.height * image.width) ** 0.5
    size = nearest_size(TEACHER, (round(image.height * scale), round(image.width * scale)))
    network = create_model(
        TEACHER, weights="imagenet", include_top=False, pooling="avg", input_shape=(*size, 3)
    )
    spec = ImageSpec(*size, white=image.white)

    def read(rows: np.ndarray) -> np.ndarray:
        return np.stack([read_pixels(images.source(row), spec) for row in rows])

    store = StoredArray.of_features(len(images), network.output.shape[-1], folder)
    folded, load = fold(network, size=size, precision=precision), images.pixels
    load = load if spec == image else read
    store_outputs(folded, load, len(images), [store], devices, f"Running {TEACHER}")
    return store.load


def prepare_lesson(
    task: Task,
    labelled: Targets,
    folds: np.ndarray,
    pool: np.ndarray,
    teacher: Load,
    student: Load | None,
) -> Lesson | None:
    """Label the rows in `pool`. None if too few of them resemble the labelled images.

    `folds` are those of `labelled`, and `student` gives the frozen student's own features.
    """

    def tokens(rows: np.ndarray) -> np.ndarray:
        return np.split(teacher(rows), 2, axis=1)[0]

    related = pool[_resemble(tokens, labelled, folds, pool)]
    if len(related) < len(pool):
        remark(
            f"Left out {len(pool) - len(related):,} of the {len(pool):,} unlabelled photos, as "
            "they resemble none of the labelled images."
        )
    if len(related) < _FEWEST_PHOTOS:
        remark(
            f"The model is not taught, as that takes at least {_FEWEST_PHOTOS} unlabelled photos "
            f"like the labelled ones, and there are {len(related)}."
        )
        return None
    views, temperature = _best_views(task, labelled, folds, teacher, student)
    logits, marks = _fit_heads(TIGHT, task, views, labelled), task.marks(labelled.truth)
    # Several labels an image have no shares, and sharpening would erase the rare ones.
    shift = None if task.labels.multi_label else _LabelShift.of(marks, logits(related))

    def with_photos(photos: np.ndarray, sharpening: float) -> Targets:
        scores = logits(photos)
        weights = np.ones(len(photos))
        if shift:
            weights = shift.weights(task.activate(scores / temperature))
        return Targets(
            np.r_[labelled.rows, photos],
            np.r_[marks, task.activate(scores * sharpening)].astype(np.float32),
            np.r_[labelled.weights, weights].astype(np.float32),
        )

    some = related[:: ceil(len(related) / _MOST_FOR_SELF_TRAINING)]
    for _ in range(_ROUNDS if shift and shift.evenness >= _LEAST_EVENNESS else 0):
        logits = _fit_heads(_CAUTIOUS, task, views, with_photos(some, _SHARPENING))
    centre = tokens(labelled.rows).mean(axis=0)
    targets = replace(
        with_photos(related, 1 / temperature), teacher_features=lambda rows: tokens(rows) - centre
    )
    name = TEACHER if len(views) == 1 else f"{TEACHER} with the student's own features"
    return Lesson(targets, name, logits)


def _best_views(
    task: Task, labelled: Targets, folds: np.ndarray, teacher: Load, student: Load | None
) -> tuple[Views, float]:
    """The mixtures' mean, weighted by their cross-validated likelihood, and its temperature."""

    def out_of_fold(features: Load) -> np.ndarray:
        return TIGHT.out_of_fold(task, features(labelled.rows), labelled.truth, folds)

    of_teacher, of_student = out_of_fold(teacher), out_of_fold(student) if student else 0.0

    def loss_and_temperature(share: float) -> tuple[float, float]:
        logits = (1 - share) * of_teacher + share * of_student
        temperature = fit_temperature(logits, labelled.truth)
        return task.log_loss(logits / temperature, labelled.truth), temperature

    shares = _STUDENT_SHARES if student else (0.0,)
    losses = np.array([loss_and_temperature(share)[0] for share in shares])
    likelihoods = np.exp(_TEMPERING * len(labelled) * (losses.min() - losses))
    share = round(float(np.average(shares, weights=likelihoods)), 1)
    views = [(teacher, 1 - share), (student, share)] if student and share else [(teacher, 1.0)]
    return views, loss_and_temperature(share)[1]


def _fit_heads(regression: Logistic, task: Task, views: Views, targets: Targets) -> Load:
    """A head for each view. The result gives their mixed logits for some rows."""
    heads = [
        (load, share, *regression.fit(task, load(targets.rows), targets.truth, targets.weights))
        for load, share in views
    ]

    def logits(rows: np.ndarray) -> np.ndarray:
        parts = [share * (load(rows) @ kernel + bias) for load, share, kernel, bias in heads]
        return np.sum(parts, axis=0)

    return partial(_in_parts, logits)


def _resemble(tokens: Load, labelled: Targets, folds: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Whether each photo is about as near to a labelled image as those are to each other."""

    def directions(rows: np.ndarray) -> np.ndarray:
        vectors = tokens(rows)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    chosen = np.unique(np.linspace(0, len(labelled) - 1, _MOST_REFERENCES).astype(int))
    references, folds = directions(labelled.rows[chosen]), folds[chosen]
    # Copies and group-mates share a fold, so they cannot make the images seem nearer.
    among = np.where(folds[:, None] != folds, references @ references.T, -1).max(axis=1)
    nearest = _in_parts(lambda part: (directions(part) @ references.T).max(axis=1), pool)
    return nearest >= np.quantile(among, _OUTLYING_SHARE, method="lower")


def _in_parts(function: Load, rows: np.ndarray) -> np.ndarray:
    parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return np.concatenate([function(part) for part in parts])


def first_projection(features: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    """A ridge regression from the student's features to the teacher's, as a kernel and a bias.

    Starting from it, the first gradients say what the student lacks, and are not noise.
    """
    centred = features - features.mean(axis=0)
    gram = centred @ centred.T
    gram += np.eye(len(gram), dtype=np.float32) * (gram.diagonal().mean() + 1e-9)
    kernel = centred.T @ np.linalg.solve(gram, targets)
    # A cosine ignores the scale, but Adam's steps do not: a new layer's weights are this size.
    kernel *= 0.02 / (kernel.std() + 1e-12)
    return [kernel, -features.mean(axis=0) @ kernel]
