"""The `demo` command: the main job from end to end, on data that every installation has."""

from pathlib import Path
from tempfile import TemporaryDirectory

import densenet_keras as dk
from densenet_keras.cli.predict import describe

_IMAGE_SIZE = 64


def demo() -> None:
    """Fine-tune, export, serve and ask, on handwritten digits that come with scikit-learn."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        digits = dk.write_digits(folder / "digits")

        print("1. Fine-tune DenseNet-121 on a folder of handwritten digits", flush=True)
        run = dk.fine_tune("densenet121", digits, image_size=_IMAGE_SIZE)
        print(f"   {run.evaluation.headline()}")

        print("2. Export it as a SavedModel", flush=True)
        dk.export(run.model, folder / "export")

        print("3. Serve it, and ask about images that it has not seen", flush=True)
        unseen = [min((digits / "test" / digit).iterdir()) for digit in "379"]
        with dk.Server(folder / "export", rest_port=0, grpc_port=0) as server:
            for protocol, url in (("REST", server.rest_url), ("gRPC", server.grpc_url)):
                print(f"   {protocol} {url}")
                for prediction in dk.predict(url, unseen, top=2):
                    print("     " + describe(prediction).removeprefix(f"{folder}/"))
    print("Now on your own photos: densenet-keras train PHOTOS --out runs/first")
