import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from densenet_keras.data import Seen, load_dataset
from densenet_keras.data.near_copies.hashes import hashes_of
from densenet_keras.data.split_file import FormatOneMarks
from densenet_keras.errors import InputError
from densenet_keras.spec import ImageSpec, LabelSpec, ModelSpec
from tests.data import pictures
from tests.data.layouts import write_classes, write_images
from tests.data.pictures import cropped, scenes, write_pictures
from tests.support import write_shapes

OLD_RUN = Path(__file__).parents[1] / "stored/format-1/run"


def spec(**fields):
    return ModelSpec(ImageSpec(32, 32), LabelSpec(("a", "b")), **fields)


def stored(splits):
    """What a model trained on these splits would carry."""
    return Seen.of(spec(seen=splits.seen.encode()))


def stems(split):
    return {Path(name).stem for name in split.names}


def keys(split):
    return {example.key for example in split.examples}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = write_pictures(tmp_path_factory.mktemp("first"), scenes(0, 30))
    return load_dataset(folder).prepare(32, seed=1)


@pytest.mark.parametrize(
    "change",
    [lambda picture: picture, ImageOps.mirror, lambda picture: picture.resize((200, 200))],
    ids=["converted", "mirrored", "resized"],
)
def test_images_are_known_under_other_names_classes_and_sizes(first, tmp_path, change):
    for file in map(Path, first.train.names + first.validation.names):
        copy = {f"new {file.parent.name}/{file.stem}.png": change(Image.open(file))}
        write_pictures(tmp_path, copy)
    splits = load_dataset(tmp_path).prepare(ImageSpec(128, 128, crop=0.8), seen=stored(first))
    assert splits.train.learned.all() and splits.validation.validated.all()
    assert stems(splits.validation) == stems(first.validation)


def test_validation_grows_and_stays_unlearned_through_generations(tmp_path):
    seen, learned, validation = Seen(), set(), set()
    for generation, (size, expected) in enumerate([(20, 6), (100, 24), (2, 24)]):
        names = (f"{label}/{generation}-{i}.png" for label in "ab" for i in range(size))
        splits = load_dataset(write_images(tmp_path, *names)).prepare(seed=generation, seen=seen)
        assert len(splits.validation) == expected
        assert validation <= keys(splits.validation) and learned.isdisjoint(keys(splits.validation))
        seen, learned, validation = stored(splits), keys(splits.train), keys(splits.validation)
    # A generation that has other data forgets nothing.
    other = load_dataset(write_classes(tmp_path / ".other", salt="other", a=9, b=9))
    assert (
        keys(load_dataset(tmp_path).unlearned(stored(other.prepare(seen=seen))).split) == validation
    )


def test_a_few_new_images_are_shared_between_training_and_validation(first, tmp_path):
    write_pictures(tmp_path, scenes(1, 8))
    for name in first.train.names:
        shutil.copy(name, tmp_path / Path(name).parent.name)
    splits = load_dataset(tmp_path).prepare(seen=stored(first))
    assert (len(splits.validation), (~splits.train.learned).sum()) == (4, 4)


def test_learned_images_leave_the_users_own_validation_split(first):
    new = [np.asarray(picture) for picture in scenes(1, 21).values()]
    own = [*first.train.names[:4], new[20]]
    data = load_dataset({"train": (new[:20], ["a", "b"] * 10), "validation": (own, ["a"] * 5)})
    splits = data.prepare(seen=stored(first))
    assert [problem.kind for problem in splits.problems] == ["learned"] * 4
    assert len(splits.validation) == 4 and not splits.validation.learned.any()
    assert "validation image 4" in splits.validation.names


def test_nothing_unlearned_is_left(first):
    data, seen = load_dataset(first.source), first.seen.with_learned(first.validation)
    with pytest.raises(InputError, match=r"already learned.*Add new images"):
        data.prepare(seen=seen)
    with pytest.raises(InputError, match="left to score"):
        data.unlearned(seen)


def test_one_old_validation_file_among_new_ones(first, tmp_path):
    write_classes(tmp_path, a=45, b=45)
    shutil.copy(first.validation.names[0], tmp_path / "a/old.jpg")
    shutil.copy(first.train.names[0], tmp_path / "a/learned.jpg")
    scored = load_dataset(tmp_path).unlearned(stored(first))
    assert (scored.name, len(scored.split), scored.learned) == ("all", 91, 1)
    assert "Left out 1 " in scored.notes[0] and "1 of the 91 scored" in scored.notes[1]


def test_a_test_image_cropped_from_a_learned_one_is_not_scored(first, tmp_path):
    shutil.copytree(first.source, tmp_path / "train")
    crop = cropped(Image.open(first.train.names[0]), np.random.default_rng(0))
    write_pictures(tmp_path / "test", scenes(1, 4) | {"a/crop.jpg": crop})
    scored = load_dataset(tmp_path).unlearned(stored(first))
    assert (scored.name, stems(scored.split)) == ("test", {"1-0", "1-1", "1-2", "1-3"})


def test_scoring_a_runs_own_test_split_reads_no_training_image(tmp_path):
    write_classes(tmp_path / "train", a=6, b=6)
    data = load_dataset(write_classes(tmp_path / "test", salt="test", a=2, b=2).parent)
    seen = stored(data.prepare())
    shutil.rmtree(tmp_path / "train")
    scored = data.unlearned(seen)
    assert (len(scored.split), scored.notes) == (4, [])


def test_new_images_of_a_learned_patient_are_not_scored(tmp_path):
    def table(name, patients):
        write_images(tmp_path, *(f"{name}{i}.png" for i in range(len(patients))))
        rows = [f"{name}{i}.png,{'ab'[i % 2]},patient{p}" for i, p in enumerate(patients)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["file,label,who", *rows]))
        return load_dataset(tmp_path / f"{name}.csv", group_column="who")

    splits = table("old", [i // 2 for i in range(20)]).prepare()
    later = table("new", [int(splits.train.groups[0][7:]), 77, 78, 78])
    scored = later.unlearned(stored(splits))
    assert stems(scored.split) == {"new1", "new2", "new3"}
    assert "--group-column none" in scored.notes[0]
    public = later.unlearned(Seen.decode(splits.seen.files_only().encode()))
    assert len(public.split) == 4 and "Only exact copies" in public.notes[0]


def test_two_models_are_scored_on_what_neither_learned(first, tmp_path):
    second = load_dataset(write_classes(tmp_path, a=10, b=10)).prepare()
    files = [name for s in (first, second) for name in s.train.names + s.validation.names]
    scored = load_dataset((files, ["a"] * 50)).unlearned(stored(first) | Seen() | stored(second))
    assert scored.split.names == first.validation.names + second.validation.names


def test_new_look_alikes_are_not_taken_for_learned_ones():
    random = np.random.default_rng(0)
    old, new = ([np.asarray(pictures.part(random, i % 2)) for i in range(16)] for _ in range(2))
    seen = load_dataset((old, ["a", "b"] * 8)).prepare().seen
    assert len(load_dataset((new[:2], ["a", "b"])).unlearned(seen).split) == 2
    assert "the very files" in load_dataset((new, ["a", "b"] * 8)).unlearned(seen).notes[0]


def test_the_record_is_small_and_holds_only_numbers(first):
    text = first.seen.encode()
    assert len(text) < 30 * 30 + 2000
    assert {array.dtype.str for array in np.load(io.BytesIO(base64.b64decode(text))).values()} == {
        "<u8"
    }
    with pytest.raises(InputError, match="damaged"):
        Seen.decode(text[:500])


def test_the_hash_that_stored_models_hold_never_changes():
    picture = (np.arange(64 * 64, dtype=np.int64).reshape(1, 64, 64) ** 2 % 251).astype(np.uint8)
    hashed = hashes_of(picture.__getitem__, np.array([0]))
    assert (
        np.bitwise_count(
            hashed ^ np.array([0xAA94457A5F3A024F, 0xE85F15F5547A9216], np.uint64)
        ).sum()
        <= 1
    )


@pytest.fixture
def old_photos(tmp_path):
    """The images of the run in tests/stored."""
    write_shapes(tmp_path / "photos", per_class=24, seed=5)
    return tmp_path / "photos"


def old_seen(carrier):
    if carrier == "run":
        return Seen.of(spec(), OLD_RUN)
    stamps = FormatOneMarks.of_run(OLD_RUN / "split.json").stamps
    return Seen.of(spec(held_out=" ".join(f"{key}:{stamp}" for key, stamp in stamps.items())))


@pytest.mark.parametrize("carrier", ["run", "model"])
@pytest.mark.parametrize("moved", [False, True])
def test_format_1_knows_its_validation_images(old_photos, carrier, moved):
    validation = set(json.loads((OLD_RUN / "split.json").read_text())["validation"])
    if moved:
        for folder in list(old_photos.iterdir()):
            folder.rename(old_photos / f"dark {folder.name}")
        validation = {f"dark {key}" for key in validation}
    scored = load_dataset(old_photos).unlearned(old_seen(carrier))
    assert (scored.name, keys(scored.split), scored.learned) == ("validation", validation, 63)
    assert ("are taken to be" in scored.notes[0]) == (moved or carrier == "model")

    splits = load_dataset(write_classes(old_photos, new=20)).prepare(seen=old_seen(carrier))
    assert {key[:4] for key in keys(splits.validation) - validation} == {"new/"}
    assert keys(load_dataset(old_photos).unlearned(stored(splits)).split) == keys(splits.validation)


@pytest.mark.parametrize("carrier", ["run", "model"])
def test_format_1_is_not_misled_by_other_data_with_the_same_names(old_photos, tmp_path, carrier):
    write_shapes(tmp_path / "new", per_class=70, seed=6)
    shutil.copy(old_photos / "blue/1.jpg", tmp_path / "new/blue/1.jpg")
    scored = load_dataset(tmp_path / "new").unlearned(old_seen(carrier))
    assert (len(scored.split), scored.split.validated.sum()) == (210, 1)
