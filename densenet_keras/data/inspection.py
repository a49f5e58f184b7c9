"""Work out which decoded images belong together, and which of them a model has seen."""

from collections.abc import Iterable, Sequence

import numpy as np

from densenet_keras.data import findings, ties
from densenet_keras.data.decoding import Decoded, Workers
from densenet_keras.data.examples import Example, Problem
from densenet_keras.data.findings import Finding
from densenet_keras.data.holdout import choose_held_out
from densenet_keras.data.near_copies import Families, find_families
from densenet_keras.data.near_copies.hashes import hashes_of
from densenet_keras.data.seen import Seen
from densenet_keras.data.split import FACTS

# Any large set of photos has a few look-alikes.
_WORTH_SAYING = 0.1


class Inspection:
    """Every array is by row of `examples`. `facts` is what a `Split` keeps."""

    def __init__(
        self,
        examples: Sequence[Example],
        decoded: Decoded,
        seen: Seen,
        multi_label: bool,
        has_detail: bool,
        workers: Workers | None = None,
    ) -> None:
        self.examples, self.decoded, self._multi_label = examples, decoded, multi_label
        self.unreadable = [
            Finding(row, Problem(examples[row].name, "unreadable", message))
            for row, message in sorted(decoded.errors.items())
        ]
        readable = decoded.files != 0
        self._identical = ties.numbered(picture or None for picture in decoded.pictures.tolist())
        self._groups = ties.numbered(
            None if row in decoded.errors else example.group for row, example in enumerate(examples)
        )
        # The rows that are compared by their looks, and not only as exact copies.
        self.compared = readable & has_detail
        families = find_families(
            examples, decoded.thumbnails, self._identical, self.compared, multi_label
        )
        self.families = Families(*(from_first_worker(array, workers) for array in families))
        copies = self.families.first
        distinctive = np.flatnonzero(self.compared & ~self.families.look_alikes)

        known = seen.recognise(examples, decoded, distinctive)
        learned, validated = (
            from_first_worker(a, workers) for a in (known.learned, known.validated)
        )
        self._learned_content = ties.spread(learned, copies)
        self.notes = known.notes
        unknown = self.families.look_alikes & ~learned & ~seen.has_tested(decoded.files)
        if seen.is_complete and unknown.mean() > _WORTH_SAYING and not learned.any():
            self.notes.append(
                f"{unknown.sum():,} images look so much alike that the model would know them only "
                "as the very files that it learned. If they are converted copies of those, the "
                "scores are too high."
            )

        self.facts = facts = np.zeros(len(examples), FACTS)
        facts["row"] = np.arange(len(examples))
        pairs = np.concatenate([ties.pairs_in(copies), ties.pairs_in(self._groups)])
        facts["unit"] = ties.connected(len(examples), pairs)
        in_learned_group = known.learned_group | ties.spread(learned, self._groups)
        facts["learned"] = self._learned_content | in_learned_group
        facts["validated"] = ties.spread(validated, copies) & ~facts["learned"]
        facts["look"][distinctive] = hashes_of(decoded.thumbnails, distinctive)

    def learned_among(self, rows: Iterable[int]) -> list[Finding]:
        learned = self.facts["learned"]
        found = (row for row in rows if learned[row] and row not in self.decoded.errors)
        return list(findings.find_learned(self.examples, found, self._learned_content))

    def before_training(self) -> list[Finding]:
        """All that would spoil a training or its scores."""
        examples, copies, found = self.examples, self.families.first, list(self.unreadable)
        found += findings.find_conflicts(examples, self._identical)
        found += findings.find_leaks(examples, self._identical, "duplicate_leak")
        found += findings.find_leaks(examples, self._groups, "group_leak")
        gone = left_out_by(found)
        scored = (row for row, e in enumerate(examples) if e.split != "train" and row not in gone)
        found += self.learned_among(scored)
        found += findings.find_near_leaks(examples, copies, left_out_by(found))
        if not self._multi_label:  # Frames of one video may well differ in their tags.
            found += findings.find_near_conflicts(examples, copies, left_out_by(found))
        return found

    def hold_out(
        self, train: list[int], validation: list[int], seed: int
    ) -> tuple[list[int], list[int]]:
        """Move rows from training until validation has its share."""
        rows = np.array(validation + train, np.int64)
        facts, labels = self.facts[rows], [self.examples[row].labels for row in validation + train]
        kept = facts["validated"] | (np.arange(len(rows)) < len(validation))
        chosen = choose_held_out(
            labels, facts["unit"], seed, learned=facts["learned"], validated=kept
        )
        held = {*validation, *rows[chosen].tolist()}
        return [row for row in train if row not in held], sorted(held)

    def describe(self) -> list[str]:
        lines = list(self.notes)
        if families := ties.shared(self.families.first):
            lines.append(
                f"Copies: {sum(map(len, families)):,} images are copies or near copies of "
                f"{len(families):,}. Each stays in one split with its copies."
            )
        if (look_alikes := self.families.look_alikes.sum()) > _WORTH_SAYING * len(self.examples):
            lines.append(
                f"{look_alikes:,} images look so much alike that only their closest copies can be "
                "found. If several show one patient, object or video, name it with --group-column "
                "or --group-pattern, or the scores will be too high."
            )
        return lines


def left_out_by(found: Iterable[Finding]) -> set[int]:
    return {finding.row for finding in found if finding.leaves_out}


def from_first_worker(array: np.ndarray, workers: Workers | None) -> np.ndarray:
    """Processors round differently, and a close call must not give the workers unlike splits."""
    if not workers:
        return array
    return np.frombuffer(
        workers.all_gather(b"" if workers.index else array.tobytes())[0], array.dtype
    )
