"""The images that a model can fairly be scored on, and what must be said of the score."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from densenet_keras.data import findings
from densenet_keras.data.examples import Problem
from densenet_keras.data.paths import counted
from densenet_keras.data.seen import Seen
from densenet_keras.data.split import Split


@dataclass(frozen=True)
class Unlearned:
    """What `Dataset.unlearned` returns."""

    # "test", "validation" or "all".
    name: str
    split: Split
    # Those of the data, and one for each image of that split that was left out.
    problems: list[Problem]
    # How many images were left out as missing or unreadable, and how many as learned.
    unusable: int
    learned: int
    # What a reader of the score must be told, in whole sentences.
    notes: list[str]

    @classmethod
    def of(
        cls, name: str, split: Split, problems: list[Problem], seen: Seen, guesses: Sequence[str]
    ) -> Unlearned:
        unusable = [problem for problem in problems if problem.kind in ("missing", "unreadable")]
        kinds = Counter(problem.kind for problem in problems)
        learned = sum(kinds[kind] for kind in findings.LEARNED)
        notes = [*guesses, *findings.summarise(unusable)]
        if kinds["learned"]:
            notes.append(
                f"Left out {counted(kinds['learned'], 'image')} that the model has learned, "
                "copies included."
            )
        if kinds["learned_group"]:
            notes.append(
                f"Left out {counted(kinds['learned_group'], 'image')} of groups that the model has "
                "learned. If the ids only happen to agree, pass --group-column none."
            )
        if validated := split.validated.sum():
            notes.append(
                f"The model's validation images are {validated:,} of the {len(split):,} scored. "
                "They helped to choose its weights, so their scores lean high."
            )
        if name == "all" and split.validated.all():
            name = "validation"
        if name == "all" and not learned and not seen.is_complete:
            notes.append(
                "The data has no test or validation split, and the model does not record which "
                "images it learned. If it was trained on these, this score is too high."
            )
        return cls(name, split, problems, len(unusable), learned, notes)
