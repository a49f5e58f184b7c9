"""What one run does with its trainer: cross-validate, teach, train, calibrate."""

from dataclasses import dataclass, replace

import numpy as np

from densenet_keras.data import Split, Splits
from densenet_keras.errors import InputError
from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.calibration import calibrate
from densenet_keras.inference.familiarity import summarise
from densenet_keras.models import Classifier
from densenet_keras.models.anatomy import preprocessing_of
from densenet_keras.progress import remark
from densenet_keras.report import Teaching
from densenet_keras.runs.folder import RunFolder
from densenet_keras.runs.options import Options, Plan
from densenet_keras.training import recipes, teaching
from densenet_keras.training.devices import Devices
from densenet_keras.training.hooks import Hooks, TensorBoardLog
from densenet_keras.training.inputs import Images, Targets
from densenet_keras.training.logistic import TIGHT
from densenet_keras.training.trainer import MOST_FOR_HEAD, Fit, Stage, Trainer
from densenet_keras.training.validation import Record, Validation

_NO_HOOKS = Hooks()
_HEAD_FOLDS = 5
# Past this many images times classes, heads are not cross-validated, which would take too long.
_MOST_LOGITS = 2e7
_MOST_FOR_FAMILIARITY, _MOST_FOR_STATISTICS = 2000, 5000
# With fewer images than this, or a head that is already this good, the epochs gain nothing.
_FEWEST_FOR_EPOCHS, _GOOD_ENOUGH = 200, {"accuracy": 0.98, "mean_auroc": 0.998}


@dataclass(frozen=True)
class Outcome:
    classifier: Classifier
    history: list[Record]
    kept: Record
    # The calibrated probabilities of the validation images.
    probabilities: np.ndarray
    # The labelled images, as judged by heads on frozen features that did not see them.
    unseen: Evaluation | None
    teaching: Teaching | None
    notes: list[str]


class Procedure:
    def __init__(
        self,
        classifier: Classifier,
        splits: Splits,
        plan: Plan,
        options: Options,
        devices: Devices,
        folder: RunFolder,
        pool: Split | None = None,
        hooks: Hooks = _NO_HOOKS,
    ) -> None:
        self._classifier, self._splits, self._pool = classifier, splits, pool
        self._plan, self._options, self._devices, self._folder = plan, options, devices, folder
        self._seed, labelled = options.seed or 0, (splits.train, splits.validation)
        self._images = Images([*labelled, *filter(None, [pool])])
        self._names = [name for split in labelled for name in split.names]
        self._learned = np.concatenate([split.learned for split in labelled])
        truth = np.concatenate([one.labels_by(classifier.spec.labels.names) for one in labelled])
        self._labelled = Targets(np.arange(len(truth)), truth, np.ones(len(truth), np.float32))
        self._train = self._labelled.at(np.arange(len(splits.train)))
        self._callbacks = list(hooks.callbacks)
        if options.tensorboard and folder.path:
            self._callbacks.append(TensorBoardLog(folder.path / "tensorboard"))
        if plan.standardises_by_data:
            _standardise_by(classifier, splits.train)
        self._trainer = Trainer(
            classifier, self._images, self._train.truth, plan, options, devices, folder, hooks
        )
        self._task, self._notes = self._trainer.task, list[str]()
        rows = np.arange(len(splits.train), len(truth))
        self._validation = Validation(self._task, rows, truth[rows])
        self._teacher = pool and teaching.run_teacher(
            self._images, splits.image, devices, plan.inference_precision, folder.path
        )

    def run(self) -> Outcome:
        """Train, and write the result into the classifier that was given."""
        unseen = self._cross_validate_head()
        self._plan = self._without_needless_epochs(unseen)
        lesson, report, seen = self._lesson(self._train), None, self._splits.seen
        if lesson is None:
            fit = self._fit(self._train)
        else:
            fit, report, was_taught = self._fit_with_and_without(lesson)
            seen = seen.with_learned(self._pool) if was_taught and self._pool else seen
        # A frozen head can be calibrated on every labelled image, not only on the held-out few.
        is_plain_head = fit.kept.record["phase"] == "head" and lesson is None
        classifier, probabilities = self._finish(fit.kept, unseen if is_plain_head else None)
        spec = replace(classifier.spec, weights="trained", seen=seen.encode())
        if unseen:
            unseen = self._calibrated(unseen)
        return Outcome(
            classifier.store(spec),
            fit.history,
            fit.kept.record,
            probabilities,
            unseen,
            report,
            self._notes,
        )

    def cross_validate(self, count: int) -> Evaluation:
        """Train again without each fold, and judge it. No epoch or stage is chosen."""
        folds, nothing = self._folds(count), Validation(self._task, *[np.arange(0)] * 2)
        logits = np.empty((len(folds), len(self._task.labels.names)), np.float32)
        for fold in np.unique(folds[folds >= 0]):
            remark(f"Fold {fold + 1} of {count}.")
            targets = self._labelled.at(np.flatnonzero(folds != fold))
            # The teacher's head is fitted again too, or it would pass on this fold's labels.
            lesson = self._lesson(targets)
            targets = lesson.targets if lesson else targets
            kept = self._trainer.fit(targets, nothing, self._plan_for(targets)).kept
            features = [load(np.flatnonzero(folds == fold)) for load in kept.features]
            logits[folds == fold] = self._trainer.logits(features)[-1]
        return self._calibrated(self._evaluation(np.flatnonzero(folds >= 0), logits[folds >= 0]))

    def _note(self, sentence: str) -> None:
        if sentence not in self._notes:
            self._notes.append(sentence)
            remark(sentence)

    def _folds(self, count: int) -> np.ndarray:
        """Each labelled image's fold; -1 for one that an earlier training has learned."""
        return np.where(self._learned, -1, self._splits.folds(count, self._seed))

    def _head_folds(self) -> np.ndarray:
        return self._splits.folds(min(_HEAD_FOLDS, len(set(self._splits.units))), self._seed)

    def _evaluation(self, rows: np.ndarray, logits: np.ndarray) -> Evaluation:
        return Evaluation(
            self._task.labels,
            self._labelled.truth[rows],
            self._task.activate(logits),
            "cross-validation",
            [self._names[row] for row in rows],
            source=lambda index: self._images.source(rows[index]),
            units=self._splits.units[rows],
        )

    def _calibrated(self, result: Evaluation) -> Evaluation:
        """Out-of-fold scores that answer as the trained model does, balanced or not."""
        logits, balance = self._task.logits_of(result.probabilities), self._options.balance
        calibration = calibrate(
            result.labels, logits, result.truth, training_truth=self._train.truth, balance=balance
        )
        return replace(result, probabilities=self._task.activate(calibration.apply(logits)))

    def _cross_validate_head(self) -> Evaluation | None:
        some, frozen = self._labelled.sample(MOST_FOR_HEAD), self._trainer.frozen
        if frozen is None or len(some) * len(self._task.labels.names) > _MOST_LOGITS:
            self._note("The training images were not searched for wrong labels.")
            return None
        folds = np.where(self._learned, -1, self._head_folds())[some.rows]
        logits = TIGHT.out_of_fold(self._task, frozen.features[-1](some.rows), some.truth, folds)
        return self._evaluation(some.rows[folds >= 0], logits[folds >= 0])

    def _without_needless_epochs(self, unseen: Evaluation | None) -> Plan:
        plan, task = self._plan, self._task
        if not (plan.may_skip_epochs and unseen and unseen.score is not None):
            return plan
        if len(self._train) < _FEWEST_FOR_EPOCHS:
            reason = f"{len(self._train)} images are too few to improve on its features"
        elif unseen.score >= _GOOD_ENOUGH[task.score_name] and unseen.score > unseen.baseline + 0.2:
            reason = f"that has a cross-validated {task.score_title} of {task.format(unseen.score)}"
        else:
            return plan
        remark(f"Only the network's head is trained, as {reason}. --epochs trains more of it.")
        return replace(plan, epochs=0, steps=0)

    def _plan_for(self, targets: Targets) -> Plan:
        plan, images = self._plan, len(targets)
        has_too_few = plan.may_skip_epochs and images < _FEWEST_FOR_EPOCHS
        if targets.teacher_features and not has_too_few:
            return recipes.for_teaching(plan, self._options, images, self._devices.count)
        return plan if targets is self._train else plan.for_images(images)

    def _fit(self, targets: Targets) -> Fit:
        plan = self._plan_for(targets)
        return self._trainer.fit(targets, self._validation, plan, self._folder, self._callbacks)

    def _lesson(self, labelled: Targets) -> teaching.Lesson | None:
        if not self._teacher:
            return None
        frozen, pool = self._trainer.frozen, np.arange(len(self._labelled), len(self._images))
        folds, student = self._head_folds()[labelled.rows], frozen.features[-1] if frozen else None
        if len(set(folds)) < 2:
            raise InputError("Too few labelled images to judge a teacher. Label some more.")
        return teaching.prepare_lesson(self._task, labelled, folds, pool, self._teacher, student)

    def _fit_with_and_without(self, lesson: teaching.Lesson) -> tuple[Fit, Teaching, bool]:
        validation, task = self._validation, self._task
        used = len(lesson.targets) - len(self._train)
        remark("Training without the unlabelled photos, to compare with.")
        untaught = self._trainer.fit(self._train, validation, self._plan)
        remark(f"Training with {used:,} unlabelled photos, taught by {lesson.teacher}.")
        taught = self._fit(lesson.targets)

        logits = (lesson.logits(validation.rows), untaught.kept.logits[-1], taught.kept.logits[-1])
        scores = [task.score(task.activate(one), validation.truth) for one in logits]
        teacher, without, result = map(task.format, scores)
        remark(
            f"The {task.score_title} on {len(validation):,} validation images is {result} when "
            f"taught, {without} when not, and {teacher} for the teacher."
        )
        if is_worse := validation.shows_worse(logits[2], logits[1]):
            self._note("Teaching made the validation loss worse, so the untaught model is kept.")
        report = Teaching(lesson.teacher, len(self._pool or ()), used, *scores)
        return untaught if is_worse else taught, report, not is_worse

    def _finish(self, kept: Stage, unseen: Evaluation | None) -> tuple[Classifier, np.ndarray]:
        """The user's classifier with the kept weights, calibrated, and its validation scores."""
        classifier, validation, task = self._classifier, self._validation, self._task
        self._trainer.classifier.network.set_weights(kept.weights)
        some = self._train.sample(_MOST_FOR_FAMILIARITY).rows
        familiar = summarise(
            *([load(rows) for load in kept.features] for rows in (some, validation.rows))
        )

        classifier.network.set_weights(kept.weights)
        labels = classifier.spec.labels
        for head, logits in zip(classifier.heads, kept.logits, strict=True):
            held_out = logits, validation.truth
            if unseen and head is classifier.head:
                held_out = task.logits_of(unseen.probabilities), unseen.truth
            calibration = calibrate(
                labels, *held_out, training_truth=self._train.truth, balance=self._options.balance
            )
            kernel, bias = classifier.head_weights(head)
            classifier.set_head_weights(
                head, kernel / calibration.temperature, calibration.apply(bias)
            )
        for note in calibration.notes:
            self._note(note)
        if not classifier.head.use_bias:
            self._note("The head has no bias, so its scores cannot be adjusted class by class.")
            calibration = replace(calibration, offsets=0 * calibration.offsets)
        labels = replace(labels, thresholds=calibration.thresholds)
        spec = replace(classifier.spec, labels=labels, familiar=familiar, unsure_below=None)
        return replace(classifier, spec=spec), task.activate(calibration.apply(kept.logits[-1]))


def _standardise_by(classifier: Classifier, train: Split) -> None:
    """Use the training images' own channel statistics, as the papers do on small images."""
    rows = np.unique(np.linspace(0, len(train) - 1, _MOST_FOR_STATISTICS).astype(int))
    values = train.pixels(rows).reshape(-1, classifier.channels)
    deviation = np.maximum(values.std(axis=0, dtype=float), 1)
    preprocessing_of(classifier.network).set_statistics(values.mean(axis=0, dtype=float), deviation)
