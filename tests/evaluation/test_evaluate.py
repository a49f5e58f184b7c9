import shutil

import numpy as np
import pytest

import densenet_keras as dk
from tests.support import tiny_model


def test_labels_are_matched_by_name(photos, tmp_path):
    model = tiny_model()
    shutil.copytree(photos / "test/red", tmp_path / "red")
    (tmp_path / "red/broken.jpg").write_bytes(b"not an image")
    result = dk.evaluate(model, tmp_path)
    named_red = [p.classes[0] == "red" for p in dk.predict(model, photos / "test/red")]
    assert (result.split, result.images, result.left_out) == ("all", 6, 1)
    assert result.truth.tolist() == [2] * 6
    assert result.accuracy == np.mean(named_red)

    (tmp_path / "red").rename(tmp_path / "pink")
    with pytest.raises(dk.InputError, match=r"does not know.*pink"):
        dk.evaluate(model, tmp_path)
