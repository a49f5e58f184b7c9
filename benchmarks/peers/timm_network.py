"""timm's network, with the inputs and outputs of our exports. See ../inference.py.

Usage: timm_network.py NAME FILE, which writes it as ONNX for the other runtimes.
"""

import sys

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD


class Network(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = timm.create_model(name, pretrained=True).to(memory_format=torch.channels_last)
        self.mean, self.std = 255 * torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])
        self.eval()

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        images = ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        features = self.model.forward_head(self.model.forward_features(images), pre_logits=True)
        return self.model.get_classifier()(features).softmax(1), features


if __name__ == "__main__":
    torch.onnx.export(
        Network(sys.argv[1]),
        (torch.zeros((1, 224, 224, 3), dtype=torch.uint8),),
        sys.argv[2],
        input_names=["pixels"],
        output_names=["probabilities", "features"],
        dynamic_axes={name: {0: "images"} for name in ("pixels", "probabilities", "features")},
        dynamo=False,
    )
