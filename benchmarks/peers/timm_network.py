"""timm's network, with the inputs and outputs of our exports. See ../inference.py.

Usage: timm_network.py NAME FILE, which writes it as ONNX for the other runtimes.
"""

import sys

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

HAS_BFLOAT16 = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
# Some published weights are subnormal, which makes Intel processors several times slower.
torch.set_flush_denormal(True)


class Network(torch.nn.Module):
    """By default in its fastest ordinary setting: channels last, and bfloat16 where native."""

    def __init__(self, name: str, bfloat16: bool = HAS_BFLOAT16) -> None:
        super().__init__()
        self.dtype = torch.bfloat16 if bfloat16 else torch.float32
        self.model = timm.create_model(name, pretrained=True)
        self.model.to(self.dtype, memory_format=torch.channels_last)
        self.mean, self.std = 255 * torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])
        self.eval()

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        images = ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        maps = self.model.forward_features(images.to(self.dtype))
        features = self.model.forward_head(maps, pre_logits=True)
        return self.model.get_classifier()(features).float().softmax(1), features.float()


if __name__ == "__main__":
    torch.onnx.export(
        Network(sys.argv[1], bfloat16=False),
        (torch.zeros((1, 224, 224, 3), dtype=torch.uint8),),
        sys.argv[2],
        input_names=["pixels"],
        output_names=["probabilities", "features"],
        dynamic_axes={name: {0: "images"} for name in ("pixels", "probabilities", "features")},
        dynamo=False,
    )
