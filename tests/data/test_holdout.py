import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

from densenet_keras.data import load_dataset, ties
from densenet_keras.data.holdout import choose_folds, choose_held_out
from densenet_keras.errors import InputError
from tests.data.layouts import write_classes, write_images

SEEDS = st.integers(0, 2**32)


def held_counts(sizes, seed=0, fraction=0.1):
    labels = [(str(name),) for name, size in enumerate(sizes) for _ in range(size)]
    held = Counter(
        labels[i] for i in choose_held_out(labels, np.arange(len(labels)), seed, fraction)
    )
    return [held[(str(name),)] for name in range(len(sizes))]


def test_large_and_tiny_classes():
    assert held_counts([200, 20, 3, 2, 1]) == [20, 3, 1, 0, 0]
    assert held_counts([2, 2]) == [1, 1]


@given(st.lists(st.integers(3, 150), min_size=2, max_size=6), SEEDS, st.floats(0.05, 0.9))
def test_every_class_gives_its_share_and_keeps_some(sizes, seed, fraction):
    for size, held in zip(sizes, held_counts(sizes, seed, fraction), strict=True):
        assert 1 <= held < size
        assert abs(held - fraction * size) <= 3


TAGS_AND_UNITS = st.lists(
    st.tuples(st.frozensets(st.sampled_from("abcd")), st.none() | st.integers(0, 30)), max_size=60
)


def labels_and_units(rows):
    return [tuple(sorted(tags)) for tags, _ in rows], ties.numbered(unit for _, unit in rows)


@given(TAGS_AND_UNITS, st.integers(0, 60), SEEDS)
def test_units_are_never_parted_and_no_label_leaves_training(rows, learned, seed):
    labels, units = labels_and_units(rows)
    is_learned = np.arange(len(rows)) >= learned
    held = choose_held_out(labels, units, seed, 0.2, is_learned)
    assert held == choose_held_out(labels, units, seed, 0.2, is_learned)
    assert not is_learned[held].any()
    assert set(units[held]).isdisjoint(np.delete(units, held))
    kept = {name for position, own in enumerate(labels) if position not in held for name in own}
    assert kept == {name for own in labels for name in own}


@given(TAGS_AND_UNITS, st.integers(2, 5), SEEDS)
def test_folds_never_part_a_unit_and_none_is_empty(rows, k, seed):
    labels, units = labels_and_units(rows)
    if len(set(units)) < k:
        with pytest.raises(InputError, match="cannot be divided"):
            choose_folds(labels, units, k, seed)
        return
    folds = choose_folds(labels, units, k, seed)
    assert set(folds) == set(range(k)) and np.array_equal(folds, folds[units])


def test_folds_are_stratified():
    labels = [("a",)] * 50 + [("b",)] * 10
    folds = choose_folds(labels, np.arange(60) // 2, 5, seed=0)
    assert (np.bincount(folds[:50]).tolist(), np.bincount(folds[50:]).tolist()) == (
        [10] * 5,
        [2] * 5,
    )


def test_groups_larger_than_the_share_are_still_held_out():
    labels = [("a",)] * 90 + [("b",)] * 90
    assert Counter(labels[i] for i in choose_held_out(labels, np.arange(180) // 30, 0, 0.1)) == {
        ("a",): 30,
        ("b",): 30,
    }


def test_copies_and_patients_stay_together(tmp_path):
    write_images(tmp_path, *(f"{index}.png" for index in range(40)))
    for index in range(0, 40, 2):
        shutil.copy(tmp_path / f"{index}.png", tmp_path / f"{index + 1}.png")
    rows = [f"{i}.png,{'ab'[i // 20]},{i // 4 if i < 20 else ''}" for i in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["file,label,patient", *rows]))
    chosen = set()
    for seed in range(5):
        data = load_dataset(tmp_path / "t.csv", group_column="patient").prepare(seed=seed)
        held = tuple(int(Path(name).stem) for name in data.validation.names)
        assert (len(held), len(data.train)) == (6, 34)
        assert [problem.kind for problem in data.problems] == ["no_group"]
        assert len({i // 4 for i in held[:4]}) == len({i // 2 for i in held[4:]}) == 1
        chosen.add(held)
    assert len(chosen) > 1


def test_a_given_validation_split_is_kept(tmp_path):
    write_classes(tmp_path / "train", cat=10, dog=10)
    data = load_dataset(write_images(tmp_path, "val/cat/1.png")).prepare()
    assert (len(data.train), len(data.validation)) == (20, 1)


def test_a_source_with_no_validation_split_gives_some_of_its_images(tmp_path):
    write_classes(tmp_path / "one/train", cat=10, dog=10)
    write_classes(tmp_path / "one/val", salt="val", cat=2, dog=2)
    write_classes(tmp_path / "two", emu=20, yak=20)
    splits = load_dataset(tmp_path / "one", tmp_path / "two").prepare()
    assert np.bincount(splits.validation.labels).tolist() == [2, 2, 3, 3]


def test_nothing_to_hold_out(tmp_path):
    with pytest.raises(InputError, match="too few"):
        load_dataset(write_classes(tmp_path, cat=1, dog=1)).prepare()


@pytest.fixture
def saved(tmp_path):
    data = load_dataset(write_classes(tmp_path / "photos", cat=20, dog=20))
    data.prepare(seed=3).save(tmp_path / "split.json")
    return tmp_path / "split.json"


def test_a_saved_split_is_restored_exactly(tmp_path, saved):
    moved = write_images((tmp_path / "photos").rename(tmp_path / "moved"), "dog/new.png")
    splits, stored = load_dataset(moved).restore(saved), json.loads(saved.read_text())
    for name in ("train", "validation"):
        assert getattr(splits, name).names == [str(moved / key) for key in stored[name]]
    (moved / stored["train"][0]).write_bytes(b"")
    with pytest.raises(InputError, match=r"has changed.*empty"):
        load_dataset(moved).restore(saved)
    (moved / stored["train"][0]).unlink()
    with pytest.raises(InputError, match="no longer there"):
        load_dataset(moved).restore(saved)


def test_a_split_file_that_cannot_be_used(tmp_path, saved):
    data = load_dataset(tmp_path / "photos")
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        data.restore(saved)
    saved.write_text("{")
    with pytest.raises(InputError, match="cannot be read"):
        data.restore(saved)
