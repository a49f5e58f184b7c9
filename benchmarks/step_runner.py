"""Time one implementation's training step, in a process of its own. See training_step.py.

Usage: step_runner.py IMPLEMENTATION PRECISION NETWORK SIDE BATCH. It takes a step for each line
of input.
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np

CLASSES = 10
BLOCKS = {"densenet121": (6, 12, 24, 16), "densenet169": (6, 12, 32, 32)}


def cifar_shape(network):
    depth, growth_rate = map(int, network.split("-")[2:])
    return ((depth - 4) // 6,) * 3, growth_rate


def timm_step(network, images, labels, bfloat16, memory_efficient):
    import timm
    import torch
    from timm.models.densenet import DenseNet

    options = {"num_classes": CLASSES, "memory_efficient": memory_efficient}
    if network in BLOCKS:
        model = timm.create_model(network, **options)
    else:  # timm has no CIFAR stem, so its blocks are given the paper's.
        blocks, growth_rate = cifar_shape(network)
        model = DenseNet(growth_rate, blocks, **options)
        model.features.conv0 = torch.nn.Conv2d(3, 2 * growth_rate, 3, padding=1, bias=False)
        model.features.norm0 = model.features.pool0 = torch.nn.Identity()
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    images, labels = torch.from_numpy(images / 255).permute(0, 3, 1, 2), torch.from_numpy(labels)
    if torch.cuda.is_available():
        model, images, labels = model.cuda(), images.cuda(), labels.cuda()

    def step():
        optimizer.zero_grad()
        with torch.autocast(images.device.type, torch.bfloat16, enabled=bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def keras_applications(network, shape):
    import keras
    from keras.src.applications.densenet import conv_block, transition_block

    if network in BLOCKS:
        build = getattr(keras.applications, network.replace("densenet", "DenseNet"))
        return build(weights=None, input_shape=shape, classes=CLASSES)
    # keras.applications has no CIFAR networks, so one is made of its layers.
    blocks, growth_rate = cifar_shape(network)
    images = keras.Input(shape)
    x = keras.layers.Conv2D(2 * growth_rate, 3, padding="same", use_bias=False)(images)
    for number, length in enumerate(blocks):
        x = transition_block(x, 0.5, f"pool{number}") if number else x
        for layer in range(length):
            x = conv_block(x, growth_rate, f"conv{number}_{layer}")
    x = keras.layers.ReLU()(keras.layers.BatchNormalization()(x))
    x = keras.layers.GlobalAveragePooling2D()(x)
    return keras.Model(images, keras.layers.Dense(CLASSES, "softmax")(x))


def keras_step(network, images, labels, bfloat16, ours, memory_efficient):
    """The step that `model.fit` runs, with a stock optimiser."""
    import keras

    keras.config.set_dtype_policy("mixed_bfloat16" if bfloat16 else "float32")
    shape = images.shape[1:]
    if ours:
        import densenet_keras as dk

        options = {"input_shape": shape, "classes": CLASSES, "memory_efficient": memory_efficient}
        model = dk.create_model(network, **options)
    else:
        model, images = keras_applications(network, shape), images / 255
    model.compile(keras.optimizers.SGD(0.01, momentum=0.9), "sparse_categorical_crossentropy")
    return lambda: model.train_on_batch(images, labels)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def main(implementation, precision, network, side, batch):
    random = np.random.default_rng(0)
    images = random.uniform(0, 255, (batch, side, side, 3)).astype(np.float32)
    labels = random.integers(0, CLASSES, batch)
    memory_efficient = {"memory": True, "keeping": False}.get(implementation.partition("-")[2])
    given = network, images, labels, precision == "bfloat16"
    if implementation.startswith("timm"):
        step = timm_step(*given, bool(memory_efficient))
    else:
        step = keras_step(*given, "ours" in implementation, memory_efficient)

    before = resident_bytes()
    for _ in sys.stdin:
        started, cpu_started = time.perf_counter(), time.process_time()
        assert np.isfinite(step())
        spent = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu_started}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(json.dumps({**spent, "gb": (peak - before) / 1e9}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:4], *map(int, sys.argv[4:]))
