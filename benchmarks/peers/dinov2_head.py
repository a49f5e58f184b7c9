"""The peer with no fine-tuning: a logistic head on frozen DINOv2-small, in PyTorch.

Usage: dinov2_head.py FOLDER SEED, where FOLDER holds train/ and test/.
"""

import json
import sys
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timm_fine_tune import WHOLE_IMAGE, fastest_precision
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from transformers import AutoModel


def main(folder: Path) -> None:
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    def features_and_labels(part: str) -> tuple:
        images, rows = ImageFolder(folder / part, WHOLE_IMAGE), []
        with torch.inference_mode(), fastest_precision():
            for batch, _ in DataLoader(images, 16):
                tokens = model(batch).last_hidden_state.float()
                rows.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1))
        return torch.cat(rows).numpy(), images.targets

    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    head.fit(*features_and_labels("train"))
    print(json.dumps({"accuracy": head.score(*features_and_labels("test"))}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
