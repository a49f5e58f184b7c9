"""The main job from end to end, on data that every installation has."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

import densenet_keras as dk
from densenet_keras.cli.predict import describe

_IMAGE_SIZE = 64
_EVERY_NTH_IS_TEST = 5


def demonstrate() -> None:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        _write_digits(folder / "digits")

        print("1. Fine-tune DenseNet-121 on a folder of handwritten digits", flush=True)
        run = dk.fine_tune("densenet121", folder / "digits", image_size=_IMAGE_SIZE)
        print(f"   {run.evaluation.headline()}")

        print("2. Export it as a SavedModel", flush=True)
        dk.export(run.model, folder / "export")

        print("3. Serve it, and ask about images that it has not seen", flush=True)
        unseen = [min((folder / "digits" / "test" / digit).iterdir()) for digit in "379"]
        with dk.Server(folder / "export", rest_port=0, grpc_port=0) as server:
            for protocol, url in (("REST", server.rest_url), ("gRPC", server.grpc_url)):
                print(f"   {protocol} {url}")
                for prediction in dk.predict(url, unseen, top=2):
                    print("     " + describe(prediction).removeprefix(f"{folder}/"))
    print("Now on your own photos: densenet-keras train PHOTOS --out runs/first")


def _write_digits(folder: Path) -> None:
    """E. Alpaydin and C. Kaynak's 1,797 scanned digits, as class folders of PNG files."""
    digits = load_digits()
    for index, (ink, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        split = "train" if index % _EVERY_NTH_IS_TEST else "test"
        file = folder / split / str(digit) / f"{index}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 - ink * 255 / 16).astype(np.uint8)).save(file)
