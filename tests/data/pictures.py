"""Made-up pictures of several kinds, and the ways in which data sets copy them."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage


def clouds(random, size, sigma):
    """Smooth noise with a deviation of one."""
    noise = ndimage.gaussian_filter(random.normal(size=size), sigma)
    return noise / noise.std()


def as_picture(values):
    return Image.fromarray(np.clip(values, 0, 255).astype(np.uint8)).convert("RGB")


def scene(random, size=(96, 128)):
    """Like a photo, it has detail at every scale."""
    return as_picture(128 + sum(20 * clouds(random, size, sigma) for sigma in (1, 3, 8)))


def part(random, defect=False, product=0):
    """A product under a fixed camera. Only its place, the light and a small defect vary."""
    shape = clouds(np.random.default_rng(product), (128, 128), 4) > 0
    values = ndimage.shift(60.0 + 120 * shape, random.normal(0, 0.7, 2), order=1, mode="nearest")
    if defect:
        top, left = random.integers(20, 100, 2)
        values[top : top + 3, left : left + 8] = 20
    return as_picture(values * random.uniform(0.95, 1.05) + random.normal(0, 3, values.shape))


def chest(random):
    """Like a radiograph: the same lungs and ribs, with each patient's own proportions."""
    bends = [0.012 * clouds(random, (128, 128), 14) for _ in "yx"]
    y, x = np.mgrid[-1:1:128j, -1:1:128j] * random.uniform(0.92, 1.08, (2, 1, 1)) + bends
    lungs = 1 / (1 + np.exp(8 * (((abs(x) - 0.42) / 0.3) ** 2 + (y / 0.7) ** 2 - 1)))
    ribs = np.sin(random.uniform(26, 30) * (y - 0.5 * x**2) + random.uniform(0, 2))
    spine = np.exp(-((x / 0.1) ** 2))
    vessels = 4 * clouds(random, (128, 128), 1.5)
    return as_picture(170 + 40 * spine + lungs * (-100 + 15 * ribs) + vessels)


def frames(random, count):
    """A hand-held video: the camera drifts over a scene, and the sensor adds noise."""
    wide = scene(random, (140, 140 + 2 * count))
    for frame in range(count):
        left, top = 2 * frame + random.uniform(0, 2), 20 + random.normal(0, 1.5)
        view = wide.resize((128, 96), box=(left, top, left + 128, top + 96))
        yield as_picture(np.asarray(view) + random.normal(0, 3, (96, 128, 1)))


def resaved(picture, random=None, quality=50):
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cropped(picture, random, most=0.06):
    """Each side loses up to `most` of the picture."""
    left, top, right, bottom = random.uniform(0, most, 4) * (picture.size * 2)
    return picture.crop((left, top, picture.width - right, picture.height - bottom))


def recoloured(picture, random):
    for enhance in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        picture = enhance(picture).enhance(random.uniform(0.8, 1.2))
    return picture


def rotated(picture, random, most=15):
    return picture.rotate(random.uniform(-most, most), Image.Resampling.BILINEAR)


def augmented(picture, random):
    """Several changes at once."""
    changed = recoloured(cropped(rotated(ImageOps.mirror(picture), random, 10), random), random)
    return changed.resize((160, 160))


COPIES = {
    "re-saved": resaved,
    "halved": lambda picture, _: picture.reduce(2),
    "mirrored": lambda picture, _: ImageOps.mirror(picture),
    "quarter turn": lambda picture, _: picture.transpose(Image.Transpose.ROTATE_90),
    "cropped": cropped,
    "cropped more": lambda picture, random: cropped(picture, random, 0.15),
    "recoloured": recoloured,
    "rotated": rotated,
    "augmented": augmented,
}


def write_pictures(root, pictures):
    """Save a dict of pictures by their paths below `root`."""
    for name, picture in pictures.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(root / name)
    return root


def scenes(seed, count, classes="ab"):
    """Unrelated pictures, by paths such as a/0-7.jpg."""
    random = np.random.default_rng(seed)
    return {f"{classes[i % len(classes)]}/{seed}-{i}.jpg": scene(random) for i in range(count)}
