"""How fast images load, how that grows with their number, and what a pixel bomb costs.

    python benchmarks/loading.py CIFAR_JPEG_ARCHIVE

The archive holds CIFAR-10 as class folders. Each measurement runs in a fresh process, and imports
are not timed. Memory is the peak that the work adds to the process.
"""

import argparse
import multiprocessing
import os
import statistics
import struct
import sys
import tarfile
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from densenet_keras.data import load_dataset
from densenet_keras.errors import ImageError
from densenet_keras.images import read_pixels
from densenet_keras.spec import ImageSpec

PHOTOS = 64
REPEATS = 3
SPEC = ImageSpec(224, 224)
BOMB_SIDE = 13_000

Work = Callable[[], object]


def write_photos(folder: Path) -> None:
    """Twelve megapixels tiled from two real photos, so that the files are as dense as a phone's."""
    for label, photo in enumerate(load_sample_images().images):
        (folder / str(label)).mkdir(parents=True)
        enlarged = np.asarray(Image.fromarray(photo).resize((1280, 854), Image.Resampling.BICUBIC))
        tiled = np.tile(enlarged, (4, 4, 1))
        for index in range(PHOTOS // 2):
            cut = Image.fromarray(tiled[index : index + 3000, index : index + 4000])
            cut.save(folder / str(label) / f"{index}.jpg", quality=92)


def write_bomb(path: Path) -> None:
    """A valid PNG of 169 megapixels, which Pillow and TensorFlow would both unpack."""
    packer, row = zlib.compressobj(1), bytes(1 + 3 * BOMB_SIDE)
    pixels = b"".join(packer.compress(row) for _ in range(BOMB_SIDE)) + packer.flush()
    header = struct.pack(">IIBBBBB", BOMB_SIDE, BOMB_SIDE, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + pixels, b"IEND"]
    framed = [(len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def link_every_tenth(source: Path, target: Path) -> None:
    for file in sorted(source.rglob("*.jpg"))[::10]:
        link = target / file.relative_to(source)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(file)


def ours(folder: Path, spec: ImageSpec = SPEC) -> Work:
    """List, check and split the data, then take one epoch of training batches."""
    import scipy.sparse.csgraph  # noqa: F401  # prepare would import it while being timed.

    def work() -> None:
        data = load_dataset(folder).prepare(spec)
        for batch in np.array_split(np.arange(len(data.train)), len(data.train) // 32 + 1):
            data.train.pixels(batch)

    return work


def keras_directory(folder: Path) -> Work:
    import keras

    return lambda: list(
        keras.utils.image_dataset_from_directory(folder, image_size=(224, 224), verbose=False)
    )


def refuse_locally(bomb: Path) -> Work:
    def work() -> None:
        try:
            read_pixels(bomb, SPEC)
        except ImageError:
            return
        raise AssertionError("the bomb was not refused")

    return work


def refuse_in_graph(bomb: Path) -> Work:
    import tensorflow as tf

    from densenet_keras.images.graph import decode_images

    decode_images(tf.constant([], tf.string), SPEC)
    files = tf.constant([bomb.read_bytes()])

    def work() -> None:
        try:
            decode_images(files, SPEC)
        except tf.errors.InvalidArgumentError:
            return
        raise AssertionError("the bomb was not refused")

    return work


def unpack(bomb: Path) -> Work:
    return lambda: Image.open(bomb).load()


def _measure(prepare: Callable[..., Work], repeats: int, *arguments: object) -> tuple[float, float]:
    work = prepare(*arguments)
    megabyte = 2**20 if sys.platform == "darwin" else 2**10
    before, seconds = getrusage(RUSAGE_SELF).ru_maxrss, []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), (getrusage(RUSAGE_SELF).ru_maxrss - before) / megabyte


def measure(
    title: str, prepare: Callable[..., Work], *arguments: object, repeats: int = 1
) -> tuple[float, float]:
    # A fork of the fork server starts with its own peak, and not with this process's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        seconds, megabytes = pool.submit(_measure, prepare, repeats, *arguments).result()
    print(f"  {title:<44}{seconds:9.3f} s{megabytes:7.0f} MB", flush=True)
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cifar_archive", type=Path)
    archive = parser.parse_args().cifar_archive
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with tempfile.TemporaryDirectory() as scratch:
        photos, full, tenth, bomb = (Path(scratch, n) for n in ("photos", "all", "tenth", "bomb"))

        write_photos(photos)
        size = statistics.mean(file.stat().st_size for file in photos.rglob("*.jpg")) / 1e6
        print(f"{PHOTOS} JPEGs of 12 megapixels and {size:.1f} MB, median of {REPEATS} runs")
        theirs, _ = measure(
            "image_dataset_from_directory", keras_directory, photos, repeats=REPEATS
        )
        own, _ = measure("load_dataset, check and one epoch", ours, photos, repeats=REPEATS)
        print(f"  {theirs / own:.2f} times as fast; the target is 2\n")

        with tarfile.open(archive) as tar:
            tar.extractall(full, filter="data")
        link_every_tenth(full, tenth)
        print("CIFAR-10 files at 32 px: list, check, split and one epoch")
        few = measure("6,000 files", ours, tenth, ImageSpec(32, 32))
        many = measure("60,000 files", ours, full, ImageSpec(32, 32))
        print(f"  {many[0] / few[0]:.1f} times the time, {many[1] / few[1]:.1f} times the memory\n")

        write_bomb(bomb)
        print(f"A PNG of {BOMB_SIDE**2 / 1e6:.0f} megapixels in {bomb.stat().st_size / 1e6:.1f} MB")
        measure("unpacked by Pillow", unpack, bomb)
        measure("refused by read_pixels", refuse_locally, bomb)
        measure("refused by the graph", refuse_in_graph, bomb)


if __name__ == "__main__":
    main()
