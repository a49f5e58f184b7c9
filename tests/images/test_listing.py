from pathlib import Path

import numpy as np
import pytest

from densenet_keras.errors import InputError
from densenet_keras.images import named_images
from tests.images.samples import encode, picture


def test_folders_are_walked_in_natural_order_without_junk(tmp_path):
    images = ["2.JPG", "10.jpg", "b/no-extension", "C/1.png"]
    junk = ["._2.JPG", "__MACOSX/1.jpg", ".ipynb_checkpoints/1.jpg"]
    for name in images + junk:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode(picture(), "JPEG"))
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    (tmp_path / "b" / "itself").symlink_to("itself")
    found = [Path(name).relative_to(tmp_path).as_posix() for name, _ in named_images(tmp_path)]
    assert found == images


def test_files_keep_their_path_and_the_rest_get_a_position():
    batch = np.stack([picture(seed=0), picture(seed=1)])
    named = list(named_images(["missing.jpg", b"bytes", batch, picture(), np.array(["a.jpg"])]))
    names = ["missing.jpg", "image 1", "image 2", "image 3", "image 4", "a.jpg"]
    assert [name for name, _ in named] == names
    assert np.array_equal(named[3][1], batch[1])
    assert [source.shape for _, source in named_images(picture())] == [(60, 80, 3)]


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no images in"):
        list(named_images(tmp_path))
