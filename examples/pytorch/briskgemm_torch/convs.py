"""Static quantization: rewrites a traced model so that bytes flow between its convolutions."""

import math
import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

import torch
from torch import Tensor, fx, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from .conv_modules import Conv, Dequantize, MaxPool2d, Quantize, Stage
from .packed import report
from .tracing import CONVS, add_module, copy_for_inference, plain_module, sole_user, traced

Batch: TypeAlias = Tensor | tuple[Any, ...]  # A tuple holds several arguments.

# By a module's class, a function, or a method's name.
RELUS = (nn.ReLU, nn.functional.relu, torch.relu, torch.relu_, "relu", "relu_")
BOUNDS = dict.fromkeys(RELUS, (0.0, math.inf)) | {nn.ReLU6: (0.0, 6.0), nn.functional.relu6: (0, 6)}
CONV_FUNCTIONS = [getattr(torch, f"conv{kind}{n}d") for kind in ("", "_transpose") for n in "123"]


def arguments(batch: Batch) -> tuple[Any, ...]:
    """Copies, since a model may change its inputs."""
    return tree_map_only(Tensor, Tensor.clone, batch if isinstance(batch, tuple) else (batch,))


class Sample(fx.Interpreter):
    """Each node's tensor for one batch, and which of them a later node changes in place."""

    def __init__(self, model: fx.GraphModule, batch: Batch) -> None:
        super().__init__(model, garbage_collect_values=False)
        self.versions: dict[fx.Node, int] = {}
        self.run(*arguments(batch))

    def run_node(self, node: fx.Node) -> Any:
        value = super().run_node(node)
        if isinstance(value, Tensor) and not value.is_inference():
            self.versions[node] = value._version
        return value

    def is_changed_later(self, node: fx.Node) -> bool:
        return self.env[node]._version != self.versions[node]

    def are_alike(self, *nodes: fx.Node) -> bool:
        if not all(node in self.versions for node in nodes):
            return False
        return len({(self.env[node].shape, self.env[node].dtype) for node in nodes}) == 1


def bounds_of(node: fx.Node | None) -> tuple[float, float] | None:
    if node is None:
        return None
    return BOUNDS.get(type(plain_module(node)) if node.op == "call_module" else node.target)


def reads_only_sizes(node: fx.Node) -> bool:
    if node.target is getattr:
        return node.args[1] in ("ndim", "shape")
    return node.op == "call_method" and node.target in ("dim", "size")


class ConvSwapper:
    """Every swapped node is followed by a Dequantize, which is dropped if all its users swap."""

    def __init__(self, model: fx.GraphModule, sample: Sample) -> None:
        self.model, self.graph, self.sample = model, model.graph, sample
        self.stages: dict[fx.Node, Stage] = {}
        self.bytes_of: dict[fx.Node, fx.Node] = {}  # For a Dequantize whose result never changes.
        self.original: dict[fx.Node, fx.Node] = {}  # The node that a Dequantize stands for.

    def call(self, module: Stage, *inputs: fx.Node) -> fx.Node:
        node = self.graph.call_module(add_module(self.model, "briskgemm", module), inputs)
        self.stages[node] = module
        return node

    def quantized(self, node: fx.Node) -> fx.Node:
        return self.bytes_of.get(node) or self.call(Quantize(), node)

    def replace(self, chain: list[fx.Node], quantized: fx.Node) -> None:
        with self.graph.inserting_after(quantized):
            floats = self.call(Dequantize(self.sample.env[chain[-1]]), quantized)
        self.original[floats] = chain[-1]
        if not self.sample.is_changed_later(chain[-1]):
            self.bytes_of[floats] = quantized
        chain[-1].replace_all_uses_with(floats)
        for old in reversed(chain):
            self.graph.erase_node(old)

    def residual_of(self, conv: fx.Node) -> fx.Node | None:
        """What is added to `conv`, if nothing else uses it and the sum doesn't broadcast."""
        user = sole_user(conv)
        if user is None or user.target not in (operator.add, torch.add) or user.kwargs:
            return None
        # A sum goes to its later term, because by then the earlier one has been swapped.
        for term in user.all_input_nodes:
            if term < conv and self.sample.are_alike(conv, self.original.get(term, term)):
                return term
        return None

    def swap_conv(self, node: fx.Node, conv: nn.Module) -> None:
        # Each input is read where the model read it, since a node in between may change it.
        chain = [node]
        with self.graph.inserting_before(node):
            inputs = [self.quantized(node.args[0])]
        if residual := self.residual_of(node):
            chain.append(sole_user(node))
        with self.graph.inserting_before(chain[-1]):
            if residual:
                inputs.append(self.quantized(residual))
            if bounds := bounds_of(activation := sole_user(chain[-1])):
                chain.append(activation)
            swapped = self.call(Conv(conv, bounds or (-math.inf, math.inf)), *inputs)
        self.replace(chain, swapped)

    def swap_pool(self, node: fx.Node, pool: nn.MaxPool2d) -> None:
        if node.args[0] in self.bytes_of and not pool.return_indices:
            with self.graph.inserting_before(node):
                self.replace([node], self.call(MaxPool2d(pool), self.bytes_of[node.args[0]]))

    def rewrite(self) -> None:
        for node in self.graph.find_nodes(op="call_module"):
            module = plain_module(node)
            if type(module) in CONVS and module.padding_mode == "zeros":
                self.swap_conv(node, module)
            elif type(module) is nn.MaxPool2d:
                self.swap_pool(node, module)
        for floats, quantized in self.bytes_of.items():
            for user in filter(reads_only_sizes, list(floats.users)):
                user.replace_input_with(floats, quantized)
        for floats in self.original:
            if not floats.users:
                self.graph.erase_node(floats)
        self.model.delete_all_unused_submodules()
        self.model.recompile()

    def freeze(self) -> None:
        for node in self.graph.nodes:
            if node in self.stages:
                self.stages[node].freeze([self.stages[x] for x in node.args if x in self.stages])


def outputs(model: nn.Module, batch: Batch) -> list[Tensor]:
    """Starts from the same random state every time."""
    with torch.random.fork_rng(devices=[]):
        return [value for value in tree_leaves(model(*arguments(batch))) if torch.is_tensor(value)]


def agree(got: Tensor, expected: Tensor) -> bool:
    """But for the rounding that folding changes, which may also tip a few integer results."""
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return False
    if not got.is_floating_point():
        return (got != expected).sum() <= got.numel() // 100
    tolerance = max(1e-3, 16 * torch.finfo(got.dtype).eps)
    got, expected = (values.double().nan_to_num(0, 0, 0) for values in (got, expected))
    return (got - expected).norm() <= tolerance * expected.norm()


def left_in_floats(model: fx.GraphModule) -> dict[str, str]:
    left = {}
    for node in model.graph.nodes:
        if node.target in CONV_FUNCTIONS:
            left[node.name] = "it is a call of a function, not of one of PyTorch's modules"
        if node.op != "call_module":
            continue
        for name, module in model.get_submodule(node.target).named_modules(prefix=node.target):
            if isinstance(module, CONVS) and module.padding_mode != "zeros":
                left[name] = f"its padding_mode is {module.padding_mode}"
            elif isinstance(module, CONVS):
                left[name] = "it or its owner has hooks, or it isn't a plain call of a plain class"
    return left


@torch.inference_mode(False)  # Tensors of that mode don't count their changes.
@torch.no_grad()
def quantize_convs(model: nn.Module, calibration: Iterable[Batch]) -> nn.Module:
    """A copy of `model`, which torch.fx must be able to trace, with static int8 convolutions.

    Batch normalization, residual sums, ReLU and ReLU6 are fused into them. A LeftInFloats warning
    names the convolutions that are not swapped.
    """
    batches = list(calibration)
    if not batches:
        raise ValueError("calibration is empty, but must hold at least one batch")
    result, reference = traced(model), copy_for_inference(model)
    swapper = ConvSwapper(result, Sample(result, batches[0]))
    swapper.rewrite()
    for batch in batches:
        got, expected = outputs(result, batch), outputs(reference, batch)
        if len(got) != len(expected) or not all(map(agree, got, expected)):
            raise ValueError(
                "the traced model's results differ from the model's, before any quantizing; "
                "torch.fx misses `+=` on a tensor that has two names, and state kept in Python"
            )
    swapper.freeze()
    report(left_in_floats(result))
    return result
