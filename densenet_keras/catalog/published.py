"""The ImageNet weights that timm publishes on Hugging Face for our architectures."""

# Each with the fraction of a photo that its centre crop keeps. A network's default comes first.
PUBLISHED_WEIGHTS = {
    "densenet121.tv_in1k": 0.875,
    "densenet121.ra_in1k": 0.875,
    "densenet161.tv_in1k": 0.875,
    "densenet169.tv_in1k": 0.875,
    "densenet201.tv_in1k": 0.875,
    "resnet18.a1_in1k": 0.95,
    "resnet34.a1_in1k": 0.95,
    "resnet50.a1_in1k": 0.95,
    "resnet101.a1_in1k": 0.95,
    "resnet152.a1_in1k": 0.95,
}


def weights_for(network: str) -> list[str]:
    return [name for name in PUBLISHED_WEIGHTS if name.startswith(f"{network}.")]


def default_weights(network: str) -> str | None:
    return next(iter(weights_for(network)), None)
