"""Decode a data set, and work out which images belong together and which a model has seen."""

from collections.abc import Sequence

import numpy as np

from densenet_keras.data import findings, ties
from densenet_keras.data.decoding import Decoded
from densenet_keras.data.examples import Example, Problem
from densenet_keras.data.findings import Finding
from densenet_keras.data.seen import Seen
from densenet_keras.data.split import FACTS


class Inspection:
    """All is by row of `examples`. `facts` is what a `Split` keeps of it."""

    def __init__(self, examples: Sequence[Example], decoded: Decoded, seen: Seen) -> None:
        self.examples, self.decoded = examples, decoded
        self.unreadable = [
            Finding(row, Problem(examples[row].name, "unreadable", message))
            for row, message in sorted(decoded.errors.items())
        ]
        self._identical = ties.numbered(picture or None for picture in decoded.pictures.tolist())
        self._groups = ties.numbered(
            None if row in decoded.errors else example.group for row, example in enumerate(examples)
        )
        self._families = self._identical

        known = seen.recognise(examples, decoded)
        self._learned_content = ties.spread(known.learned, self._families)
        self.notes = known.notes
        self.facts = facts = np.zeros(len(examples), FACTS)
        facts["row"] = np.arange(len(examples))
        pairs = [ties.pairs_in(sets) for sets in (self._families, self._groups)]
        facts["unit"] = ties.connected(len(examples), np.concatenate(pairs))
        in_learned_group = known.learned_group | ties.spread(known.learned, self._groups)
        facts["learned"] = self._learned_content | in_learned_group
        facts["validated"] = ties.spread(known.validated, self._families) & ~facts["learned"]

    def learned_among(self, rows: Sequence[int]) -> list[Finding]:
        learned = self.facts["learned"]
        found = (row for row in rows if learned[row] and row not in self.decoded.errors)
        return list(findings.find_learned(self.examples, found, self._learned_content))

    def before_training(self) -> list[Finding]:
        """All that would spoil a training or its scores. An image is left out for one reason."""
        examples, found = self.examples, list(self.unreadable)
        found += findings.find_conflicts(examples, self._identical)
        found += findings.find_leaks(examples, self._identical, "duplicate_leak")
        found += findings.find_leaks(examples, self._groups, "group_leak")
        found += findings.find_near_leaks(examples, self._families, left_out_by(found))
        gone = left_out_by(found)
        scored = [row for row, e in enumerate(examples) if e.split != "train" and row not in gone]
        return found + self.learned_among(scored)


def left_out_by(found: Sequence[Finding]) -> set[int]:
    return {finding.row for finding in found if finding.leaves_out}
