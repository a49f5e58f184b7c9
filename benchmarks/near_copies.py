"""How many near copies are found, how many clean images are tied, and what the search costs.

    python benchmarks/near_copies.py [FOLDER...] [--most 2000] [--scale 10000 100000]

Each FOLDER is a data set, measured beside made-up look-alikes and videos. `--scale` instead times
one class of that many made-up thumbnails, a twentieth of them cropped and mirrored copies.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from densenet_keras.data import load_dataset
from densenet_keras.data.decoding import CHECKING_SPEC, THUMBNAIL, Decoded
from densenet_keras.data.examples import Example
from densenet_keras.data.near_copies import find_families
from densenet_keras.data.scratch import Scratch
from densenet_keras.images import read_pixels

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.data import pictures

COPIES_OF_EACH_KIND = 40
random = np.random.default_rng(1)


def families(examples, thumbnails, multi_label=False):
    """Each image's family, and the processor's milliseconds for an image."""
    count, started = len(examples), time.process_time()
    found = find_families(examples, thumbnails, np.arange(count), np.ones(count, bool), multi_label)
    return found.first, 1000 * (time.process_time() - started) / count


def measure(name, examples, multi_label=False):
    count = len(examples)
    originals = np.resize(random.permutation(count), COPIES_OF_EACH_KIND * len(pictures.COPIES))
    copies = []
    for row, change in zip(
        originals, np.repeat(list(pictures.COPIES.values()), COPIES_OF_EACH_KIND), strict=True
    ):
        copy = change(Image.fromarray(read_pixels(examples[row].source())), random)
        copies.append(examples[row]._replace(image=pictures.resaved(copy, quality=85)))
    thumbnails = Decoded(examples + copies, CHECKING_SPEC, keep_pixels=False).thumbnails

    clean, milliseconds = families(examples, thumbnails, multi_label)
    sizes = np.bincount(clean)
    mixed, _ = families(examples + copies, thumbnails, multi_label)
    found = (mixed[count:] == mixed[originals]).reshape(len(pictures.COPIES), -1).mean(axis=1)
    cells = [f"{count:,}", sizes[sizes > 1].sum(), sizes.max(), f"{milliseconds:.1f}"]
    print(
        "|",
        " | ".join(map(str, [name, *cells, *(f"{share:.0%}" for share in found)])),
        "|",
        flush=True,
    )


def made_up(images, labels):
    return load_dataset(([np.asarray(image) for image in images], list(labels))).train.examples


def at_scale(count):
    scratch, shape = Scratch.on_disk(), (THUMBNAIL, THUMBNAIL)
    for row in range(count):
        if row % 20 != 1:
            layers = (Image.fromarray(random.random((n, n), np.float32)) for n in (6, 16, 48))
            values = sum(np.asarray(layer.resize(shape)) for layer in layers)
            picture = Image.fromarray((85 * values).clip(0, 255).astype(np.uint8))
        else:
            picture = ImageOps.mirror(pictures.cropped(picture, random)).resize(shape)
        scratch.append(picture.tobytes())
    examples = [Example("", "", "", ("one",))] * count
    first, milliseconds = families(examples, lambda rows: scratch.read_arrays(rows, shape))
    is_copy, is_tied = np.arange(count) % 20 == 1, first != np.arange(count)
    print(
        f"{count:,} images: {milliseconds:.1f} ms each, {is_tied[is_copy].mean():.1%} of copies "
        f"found, {is_tied[~is_copy].sum()} others tied, peak memory "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--most", type=int, default=2000, help="images taken from each folder")
    parser.add_argument("--scale", type=int, nargs="+", default=[])
    arguments = parser.parse_args()
    for count in arguments.scale:
        at_scale(count)
    if arguments.scale:
        return

    columns = ["data", "images", "tied when clean", "largest family", "CPU ms", *pictures.COPIES]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for folder in arguments.folders:
        data = load_dataset(folder)
        examples = data.train.examples + data.validation.examples + data.test.examples
        rows = np.sort(random.permutation(len(examples))[: arguments.most])
        measure(Path(folder).name, [examples[row] for row in rows], data.multi_label)
    measure("radiographs", made_up((pictures.chest(random) for _ in range(400)), "ab" * 200))
    measure("parts", made_up((pictures.part(random, i % 2) for i in range(400)), "ab" * 200))
    frames = [frame for _ in range(12) for frame in pictures.frames(random, 30)]
    measure("12 videos", made_up(frames, "a" * 180 + "b" * 180))


if __name__ == "__main__":
    main()
