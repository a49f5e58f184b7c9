"""The peer for fine-tuning: every layer of timm's DenseNet-121, for three epochs.

Usage: timm_fine_tune.py FOLDER SEED, where FOLDER holds train/ and test/.
"""

import json
import sys
from pathlib import Path

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, create_transform
from timm_network import HAS_BFLOAT16
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

EPOCHS, BATCH_SIZE, SIZE, PEAK_RATE = 3, 16, 224, 4e-4
WHOLE_IMAGE = transforms.Compose(
    [
        transforms.Resize((SIZE, SIZE), transforms.InterpolationMode.BICUBIC),
        transforms.ToTensor(),
        transforms.Normalize(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD),
    ]
)


def fastest_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16)


def main(folder: Path, seed: int) -> None:
    torch.manual_seed(seed)
    augmented = create_transform(SIZE, is_training=True, scale=(0.5, 1.0), color_jitter=0.2)
    train, test = (
        ImageFolder(folder / "train", augmented),
        ImageFolder(folder / "test", WHOLE_IMAGE),
    )
    batches = DataLoader(train, BATCH_SIZE, shuffle=True, drop_last=True)

    model = timm.create_model(
        "densenet121.tv_in1k", pretrained=True, num_classes=len(train.classes)
    )
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, PEAK_RATE, total_steps=EPOCHS * len(batches), pct_start=0.2
    )
    for _ in range(EPOCHS):
        for images, labels in batches:
            with fastest_precision():
                logits = model(images.contiguous(memory_format=torch.channels_last)).float()
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()

    model.eval()
    right = 0
    with torch.inference_mode(), fastest_precision():
        for images, labels in DataLoader(test, BATCH_SIZE):
            logits = model(images.contiguous(memory_format=torch.channels_last))
            right += int((logits.argmax(1) == labels).sum())
    print(json.dumps({"accuracy": right / len(test)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
