"""Lay out folders of distinct images, and read back what was loaded."""

import zlib
from pathlib import Path

import numpy as np
from PIL import Image


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (8, 8, 3), dtype=np.uint8)


def write_images(root, *names, salt=""):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(zlib.crc32((salt + name).encode()))).save(root / name, "PNG")
    return root


def write_classes(root, salt="", **sizes):
    names = [f"{name}/{index}.png" for name, size in sizes.items() for index in range(size)]
    return write_images(root, *names, salt=salt)


def contents(data, root):
    """Each image's path from the root, to its split and labels, as "train: cat"."""
    found = {}
    for name in ("train", "validation", "test"):
        split = getattr(data, name)
        for file, label in zip(split.names, split.labels, strict=True):
            positions = np.flatnonzero(label) if data.multi_label else [label]
            labels = "+".join(data.class_names[position] for position in positions)
            found[Path(file).relative_to(root).as_posix()] = f"{name}: {labels}"
    return found


def kinds(data):
    return sorted((Path(problem.file).name, problem.kind) for problem in data.problems)
