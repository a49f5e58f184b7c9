import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from densenet_keras.data import load_dataset
from densenet_keras.data.old_findings import sharing
from densenet_keras.data.old_holdout import choose_held_out
from densenet_keras.errors import InputError
from tests.data.layouts import contents, write_classes, write_images

SEEDS = st.integers(0, 2**32)


def held_counts(sizes, seed=0, fraction=0.1):
    labels = [(str(name),) for name, size in enumerate(sizes) for _ in range(size)]
    held = Counter(labels[position] for position in choose_held_out(labels, [], seed, fraction))
    return [held[(str(name),)] for name in range(len(sizes))]


def test_large_and_tiny_classes():
    assert held_counts([200, 20, 3, 2, 1]) == [20, 3, 1, 0, 0]
    assert held_counts([2, 2]) == [1, 1]


@given(st.lists(st.integers(3, 150), min_size=2, max_size=6), SEEDS, st.floats(0.05, 0.9))
def test_every_class_gives_its_share_and_keeps_some(sizes, seed, fraction):
    for size, held in zip(sizes, held_counts(sizes, seed, fraction), strict=True):
        assert 1 <= held < size
        assert abs(held - fraction * size) <= 3


@given(
    st.lists(
        st.tuples(st.sets(st.sampled_from("abcd")), *[st.none() | st.integers(0, 40)] * 2),
        max_size=80,
    ),
    SEEDS,
)
def test_ties_are_never_parted_and_no_label_leaves_training(rows, seed):
    labels = [tuple(sorted(row[0])) for row in rows]
    ties = [tie for column in (1, 2) for tie in sharing(enumerate(row[column] for row in rows))]
    held = choose_held_out(labels, ties, seed, 0.2)
    assert held == choose_held_out(labels, ties, seed, 0.2)
    assert all(len({position in held for position in tie}) == 1 for tie in ties)
    kept = {name for position, own in enumerate(labels) if position not in held for name in own}
    assert kept == {name for own in labels for name in own}


def test_groups_larger_than_the_share_are_still_held_out():
    labels = [("a",)] * 90 + [("b",)] * 90
    ties = [list(range(start, start + 30)) for start in range(0, 180, 30)]
    assert Counter(labels[i] for i in choose_held_out(labels, ties, 0, 0.1)) == {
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
        data = load_dataset(tmp_path / "t.csv", group_column="patient")
        data.check()
        data.hold_out(seed)
        held = tuple(int(Path(name).stem) for name in data.validation.names)
        assert (len(held), len(data.train)) == (6, 34)
        assert [problem.kind for problem in data.problems] == ["no_group"]
        assert len({i // 4 for i in held[:4]}) == len({i // 2 for i in held[4:]}) == 1
        chosen.add(held)
    assert len(chosen) > 1


def test_a_given_validation_split_is_kept(tmp_path):
    write_classes(tmp_path / "train", cat=10, dog=10)
    data = load_dataset(write_images(tmp_path, "val/cat/1.png"))
    data.hold_out(0)
    assert (len(data.train), len(data.validation)) == (20, 1)


def test_nothing_to_hold_out(tmp_path):
    with pytest.raises(InputError, match="too few"):
        load_dataset(write_classes(tmp_path, cat=1, dog=1)).hold_out(0)


@pytest.fixture
def saved(tmp_path):
    data = load_dataset(write_classes(tmp_path / "photos", cat=20, dog=20))
    data.check()
    data.hold_out(seed=3)
    data.save_split(tmp_path / "split.json")
    return tmp_path / "split.json"


@pytest.mark.parametrize("check_first", [True, False])
def test_a_split_is_restored_after_the_data_moved_and_changed(tmp_path, saved, check_first):
    gone, copied, *others = json.loads(saved.read_text())["validation"]
    moved = (tmp_path / "photos").rename(tmp_path / "moved")
    (moved / gone).unlink()
    shutil.copy(moved / copied, moved / "cat/copy.png")
    data = load_dataset(write_images(moved, "dog/new.png"))
    if check_first:
        data.check()
    assert data.restore_split(saved)
    data.check()
    found = contents(data, moved)
    assert [key for key in found if found[key].startswith("validation")] == [copied, *others]
    assert found["dog/new.png"] == "train: dog"
    assert "cat/copy.png" not in found


def test_other_data_with_the_same_names_is_not_split(tmp_path, saved):
    data = load_dataset(write_classes(tmp_path / "other", salt="other", cat=20, dog=20))
    assert not data.restore_split(saved)
    assert len(data.train) == 40


def test_a_split_file_that_cannot_be_used(tmp_path, saved):
    data = load_dataset(tmp_path / "photos")
    saved.write_text(saved.read_text().replace('"format_version": 2', '"format_version": 9'))
    with pytest.raises(InputError, match="Upgrade"):
        data.restore_split(saved)
    saved.write_text("{")
    with pytest.raises(InputError, match="cannot be read"):
        data.restore_split(saved)
