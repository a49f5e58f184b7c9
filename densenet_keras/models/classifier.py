"""A Keras model opened once as a classifier: its spec, its heads and its stages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import activations, layers

from densenet_keras.errors import InputError
from densenet_keras.locations import Location, locate
from densenet_keras.models.anatomy import (
    all_layers,
    as_input,
    cut_in_two,
    exit_name,
    feature_maps,
    graph_of,
    preprocessing_of,
)
from densenet_keras.models.assembly import label_spec
from densenet_keras.models.layers import Tensor
from densenet_keras.models.loading import load_model
from densenet_keras.models.rebuilding import copy_of
from densenet_keras.private_api import call_that_made
from densenet_keras.progress import remark_once
from densenet_keras.spec import LabelSpec, ModelSpec


@dataclass(frozen=True, repr=False)
class Classifier:
    """A network and what is known about it. Each public function opens one, and passes it on."""

    network: keras.Model
    spec: ModelSpec
    # The final dense layer of each exit, first to last. Most models have one.
    heads: tuple[layers.Dense, ...]
    # Where it was loaded from; None for a model that was given in memory.
    origin: Location | None = None

    @classmethod
    def of(cls, network: keras.Model, origin: Location | None = None) -> Classifier:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise InputError(
                f"Keras is running on {backend}. Set KERAS_BACKEND=tensorflow before importing it."
            )
        spec = read_spec(network)
        if not (heads := _find_heads(network)):
            raise InputError(
                f"The model {network.name} does not end in a classifier. Build it with "
                "include_top=True, or end it with one Dense layer. A name or checkpoint with no "
                "head gets one in training: densenet-keras train DATA --model NAME"
            )
        return cls(network, spec, heads, origin)

    @property
    def run_folder(self) -> Path | None:
        return self.origin.run if self.origin else None

    @property
    def head(self) -> layers.Dense:
        return self.heads[-1]

    @property
    def channels(self) -> int:
        return self.network.inputs[0].shape[-1]

    @property
    def is_binary(self) -> bool:
        """Whether one output decides between two classes, as `Dense(1, "sigmoid")` does."""
        return self.head.units < len(self.spec.labels.names)

    @property
    def gives_logits(self) -> bool:
        return _activation_of(self.network) is activations.linear

    @cached_property
    def body(self) -> keras.Model:
        """The network up to what its heads are given, with an output for each."""
        return _body_of(self.network, self.heads)

    @cached_property
    def stages(self) -> list[keras.Layer]:
        """The last layer of each block, or the transition after it, also in a nested backbone."""
        for network in (self.network, *all_layers(self.network)):
            if isinstance(network, keras.Model) and (blocks := feature_maps(network)):
                named = {layer.name: layer for layer in network.layers}
                return [named.get(b.replace("block", "transition"), named[b]) for b in blocks]
        return []

    def cut_at(self, stage: keras.Layer) -> tuple[keras.Model, keras.Model] | None:
        """The body up to a stage and the body after it.

        None if anything bypasses the stage, other than the averages of earlier maps.
        """
        if stage not in self.network.layers or len(self.heads) > 1:
            return None
        earlier = {id(layer.output) for layer in self.layers_up_to(stage) if layer is not stage}
        averages = [
            layer.output
            for layer in self.network.layers
            if isinstance(layer, layers.GlobalAveragePooling2D) and id(layer.input) in earlier
        ]
        try:
            return cut_in_two(self.network.inputs[0], [stage.output, *averages], self.head.input)
        except ValueError:
            return None

    def layers_up_to(self, stage: keras.Layer) -> list[keras.Layer]:
        """A stage and all that feeds it, within the model or nested model that holds it."""
        networks = (self.network, *all_layers(self.network))
        holder = next(one for one in networks if stage in getattr(one, "layers", ()))
        return keras.Model(holder.inputs[0], stage.output).layers

    def head_weights(self, head: layers.Dense) -> tuple[np.ndarray, np.ndarray]:
        """A kernel and a bias with a column for each class."""
        kernel, bias = [*head.get_weights(), np.zeros(head.units, np.float32)][:2]
        if self.is_binary:  # A sigmoid is a softmax against a logit of zero.
            return np.pad(kernel, [(0, 0), (1, 0)]), np.pad(bias, (1, 0))
        return kernel, bias

    def set_head_weights(self, head: layers.Dense, kernel: np.ndarray, bias: np.ndarray) -> None:
        """The reverse of `head_weights`."""
        if self.is_binary:
            kernel, bias = np.diff(kernel), np.diff(bias)
        head.set_weights([kernel, bias][: len(head.weights)])

    def logits(self, head: layers.Dense, features: Tensor) -> Tensor:
        """A head without its activation, in float32, with a column for each class."""
        logits = keras.ops.matmul(keras.ops.cast(features, "float32"), head.kernel)
        logits = logits + head.bias if head.use_bias else logits
        return keras.ops.pad(logits, [(0, 0), (1, 0)]) if self.is_binary else logits

    def activate(self, logits: Tensor) -> Tensor:
        """From `logits` to probabilities, in a graph."""
        return (keras.ops.sigmoid if self.spec.labels.multi_label else keras.ops.softmax)(logits)

    def probabilities_at_exits(self, pixels: np.ndarray) -> np.ndarray:
        """What Keras itself answers for RGB pixels: the reference for the faster forms."""
        answers = self.network(as_input(pixels, self.channels), training=False)
        outputs = keras.ops.stack(keras.tree.flatten(answers))
        if self.gives_logits:
            outputs = keras.ops.sigmoid(outputs) if self.is_binary else self.activate(outputs)
        values = keras.ops.convert_to_numpy(outputs)
        return np.concatenate([1 - values, values], axis=-1) if self.is_binary else values

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        return self.probabilities_at_exits(pixels)[-1]

    def at_exit(self, number: int | None = None) -> Classifier:
        """The classifier that stops at an exit, counted from 1; by default the last."""
        network, count = self.network, len(self.heads)
        if number is not None and not 1 <= number <= count:
            choices = f"Choose from 1 to {count}." if count > 1 else "Only an MSDNet has several."
            raise InputError(f"{network.name} has no exit {number}. {choices}")
        if count == 1:
            return self
        index = (number or count) - 1
        shorter = keras.Model(network.inputs[0], network.outputs[index], name=network.name)
        return replace(self, network=shorter, heads=(self.heads[index],))

    def copy(
        self, size: tuple[int, int] | None = None, class_names: Sequence[str] | None = None
    ) -> Classifier:
        """An equal classifier with variables of its own, made in the current distribution scope.

        It can take another input size, or get new heads for other classes.
        """
        spec, units = self.spec, {}
        if size:
            spec = replace(spec, image=replace(spec.image, height=size[0], width=size[1]))
        if class_names:
            spec = replace(spec, labels=label_spec(class_names))
            units = dict.fromkeys(self.heads, len(class_names))
        network = copy_of(self.network, size, units)
        preprocessing_of(network).spec = spec
        return Classifier(network, spec, _find_heads(network), self.origin)

    def with_head_on_last_stages(self) -> Classifier:
        """The same body under a new head, which also reads the two blocks before the last.

        It is dense connectivity carried through to the classifier: earlier maps hold textures and
        colours that ImageNet's last block has no use for.
        """
        *_, before, last = feature_maps(self.network).values()
        pooled = [
            layers.GlobalAveragePooling2D(name=f"avg_pool{number}")(maps)
            for number, maps in enumerate((self.stages[-3].output, before, last), 1)
        ]
        head = layers.Dense.from_config(self.head.get_config())
        outputs = head(layers.Concatenate(name="features")(pooled))
        network = keras.Model(self.network.inputs[0], outputs, name=self.network.name)
        return replace(self, network=network, heads=(head,))

    def store(self, spec: ModelSpec) -> Classifier:
        """Write a spec into the network, so that it is saved with it, and match the activation."""
        network = self.network
        preprocessing_of(network).spec = spec
        wanted = "sigmoid" if spec.labels.multi_label or self.head.units == 1 else "softmax"
        if _activation_of(network) not in (activations.linear, activations.get(wanted)):
            last = _last_layer(network)
            if not hasattr(last, "activation"):
                raise InputError(f"This data needs a {wanted} in place of the layer {last.name}.")
            for layer in (*self.heads[:-1], last):
                layer.activation = activations.get(wanted)
            # Keras's cached graphs would keep the old activation.
            network.predict_function = network.test_function = network.train_function = None
        return replace(self, spec=spec)


type ModelSource = Classifier | keras.Model | Location | str | PathLike[str]


def open_classifier(source: ModelSource) -> Classifier:
    """Open whatever a user calls a model, in order to get answers from it."""
    if isinstance(source, Classifier):
        return source
    classifier = Classifier.of(*open_network(source))
    _refuse_regression(classifier)
    return classifier


def open_network(source: ModelSource) -> tuple[keras.Model, Location | None]:
    """A Keras model, which need not have a head, and where it came from."""
    if isinstance(source, Classifier):
        return source.network, source.origin
    if isinstance(source, keras.Model):
        return source, None
    if not isinstance(source, Location | str | PathLike):
        raise InputError(
            f"A {type(source).__name__} is not a model. Give a Keras model, such as `run.model`, "
            "a run folder, a .keras file or a model's name."
        )
    origin = locate(source)
    return load_model(origin), origin


def _refuse_regression(classifier: Classifier) -> None:
    network, activation = classifier.network, _activation_of(classifier.network)
    if activation in (activations.softmax, activations.sigmoid):
        return
    if not classifier.gives_logits:
        sign = f"it ends in {activation.__name__}"
    elif classifier.spec.labels.named:
        return
    elif classifier.head.units == 1:
        sign = "it has one output, with no activation"
    elif (loss := _loss_name(network)) and not re.search("entropy|hinge|bce|cce", loss):
        sign = f"it was compiled with the loss {loss}"
    else:
        remark_once(f"{network.name} ends with no activation, so its outputs are read as logits.")
        return
    raise InputError(
        f"{network.name} looks like a regression, as {sign}, and this package only classifies. "
        "End it with a softmax or a sigmoid. If its outputs are the logits of classes, name "
        "those with dk.name_classes(model, names)."
    )


def _loss_name(network: keras.Model) -> str:
    loss = network.loss or ""
    return str(getattr(loss, "name", getattr(loss, "__name__", loss))).lower()


def read_spec(network: keras.Model) -> ModelSpec:
    """The spec that a network carries, fitted to any input or head that a user put around it."""
    spec = preprocessing_of(network).spec
    height, width = graph_of(network).inputs[0].shape[1:3]
    if height and width:
        spec = replace(spec, image=replace(spec.image, height=height, width=width))
    if not (heads := _find_heads(network)):
        return spec
    labels, units = spec.labels, heads[-1].units
    if units == 1 and len(labels.names) == 2 and labels.named and not labels.multi_label:
        return spec
    if units != len(labels.names):
        labels = LabelSpec(tuple(map(str, range(units))), named=False)
        spec = replace(spec, image=replace(spec.image, crop=None), familiar="")
    if _activation_of(network) is activations.sigmoid or units == 1:
        labels = replace(labels, thresholds=labels.thresholds or (0.5,) * units)
    return replace(spec, labels=labels)


def _find_heads(network: keras.Model) -> tuple[layers.Dense, ...]:
    """The dense layers that have nothing after them but an activation."""
    if (count := len(graph_of(network).outputs)) > 1:
        named = {layer.name: layer for layer in network.layers}
        exits = [exit_name(number) for number in range(1, count + 1)]
        return tuple(named[name] for name in exits) if named.keys() >= set(exits) else ()
    endings = (layers.Activation, layers.Softmax)
    last = next(layer for layer in reversed(network.layers) if not isinstance(layer, endings))
    if isinstance(last, keras.Model):
        return _find_heads(last)
    return (last,) if isinstance(last, layers.Dense) else ()


def _body_of(network: keras.Model, heads: Sequence[layers.Dense]) -> keras.Model:
    graph = graph_of(network)
    if heads[-1] in network.layers:
        features = [head.input for head in heads] if len(heads) > 1 else heads[0].input
    else:  # A whole classifier behind other layers, such as augmentations.
        call = call_that_made(graph.outputs[0])
        while not isinstance(call.operation, keras.Model):
            call = call_that_made(call.input_tensors[0])
        features = _body_of(call.operation, heads)(*call.arguments.args, **call.arguments.kwargs)
    return keras.Model(graph.inputs[0], features, name=f"{network.name}_body")


def _last_layer(network: keras.Model) -> keras.Layer:
    last = network.layers[-1]
    return _last_layer(last) if isinstance(last, keras.Model) else last


def _activation_of(network: keras.Model) -> Any:
    return getattr(_last_layer(network), "activation", activations.softmax)


def class_names_of(model: ModelSource) -> list[str]:
    """The names of a model's classes, in the order of its outputs."""
    return list(read_spec(open_network(model)[0]).labels.names)


def name_classes(model: keras.Model, names: Sequence[str]) -> None:
    """Name the outputs of a model with your own head. The names are saved and exported with it.

    >>> name_classes(model, ["cat", "dog"])

    A head with one output takes two names: the class that 0 means, and the class that 1 means.
    """
    classifier, labels = Classifier.of(model), label_spec(names)
    spec, units = classifier.spec, classifier.head.units
    if len(labels.names) == units:
        labels = replace(labels, thresholds=spec.labels.thresholds)
    elif (units, len(labels.names)) != (1, 2):
        raise InputError(
            f"The model has {units} outputs. Give as many names, not {len(labels.names)}."
        )
    preprocessing_of(model).spec = replace(spec, labels=labels)


def at_exit(model: ModelSource, number: int | None = None) -> keras.Model:
    """A plain model that stops at an exit, counted from 1; by default the last.

    It shares the weights, and runs nothing that only later exits need.

    >>> predict(at_exit("runs/msdnet", 2), "photo.jpg")
    """
    return Classifier.of(*open_network(model)).at_exit(number).network
