"""The peers for `predict`: what a user of each library would write to name some photos.

Usage: predict.py timm|keras NETWORK CLASSES FOLDER. Prints the seconds that a second pass took.
Each takes its fastest ordinary setting on this processor.
"""

import json
import os
import sys
import time
from pathlib import Path


def with_timm(network: str, classes: int, files: list[Path]):
    import timm
    import torch
    from PIL import Image
    from timm_fine_tune import fastest_precision

    model = timm.create_model(network, pretrained=True, num_classes=classes).eval()
    model = model.to(memory_format=torch.channels_last)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def predict():
        for start in range(0, len(files), 16):
            images = [transform(Image.open(file).convert("RGB")) for file in files[start:][:16]]
            with torch.inference_mode(), fastest_precision():
                model(torch.stack(images).to(memory_format=torch.channels_last)).softmax(1)

    return predict


def with_keras(network: str, classes: int, files: list[Path]):
    from densenet_keras.processor import has_bfloat16

    # With oneDNN, a batch of one image takes minutes.
    uses_onednn = len(files) % 16 != 1
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(uses_onednn))
    import keras

    if uses_onednn and has_bfloat16():
        keras.config.set_dtype_policy("mixed_bfloat16")
    builders = {"densenet121": "DenseNet121", "resnet50": "ResNet50"}
    # With no weights to read, which flatters it.
    model = getattr(keras.applications, builders[network])(weights=None, classes=classes)
    folder = files[0].parent
    options = {"labels": None, "image_size": (224, 224), "batch_size": 16, "shuffle": False}
    return lambda: model.predict(keras.utils.image_dataset_from_directory(folder, **options))


if __name__ == "__main__":
    library, network, classes, folder = sys.argv[1:]
    prepare = {"timm": with_timm, "keras": with_keras}[library]
    predict = prepare(network, int(classes), sorted(Path(folder).iterdir()))
    predict()
    started = time.perf_counter()
    predict()
    print(json.dumps({"again": time.perf_counter() - started}))
