"""Swaps BriskGEMM's layers into PyTorch models, for inference.

Load the operators first, with `torch.ops.load_library(path)`.
"""

import math
import operator
from collections.abc import Iterable

import torch
from torch import Tensor, fx, nn
from torch.ao.quantization import HistogramObserver
from torch.fx.experimental.optimization import fuse

WEIGHT_TYPES = (torch.int8, torch.float16, torch.bfloat16, torch.float32)  # As in WeightType.


class Dense(nn.Module):
    """gelu(linear(x) + residual) in floats. Write a model with it, and swap_linears fuses it."""

    def __init__(self, linear: nn.Linear, gelu: bool = False) -> None:
        super().__init__()
        self.linear, self.gelu = linear, gelu

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        y = self.linear(x)
        if residual is not None:
            y += residual
        return nn.functional.gelu(y) if self.gelu else y


def bias_of(layer: nn.Linear | nn.Conv2d) -> Tensor:
    return torch.empty(0) if layer.bias is None else layer.bias.detach()


class Linear(nn.Module):
    """A Dense on packed weights. With int8 ones, each row of the input is quantized by itself."""

    def __init__(self, linear: nn.Linear, gelu: bool, weights: torch.dtype) -> None:
        super().__init__()
        if weights not in WEIGHT_TYPES:
            raise ValueError(f"weights is {weights}, but must be one of {WEIGHT_TYPES}")
        self.packed = torch.ops.briskgemm.pack_linear(
            linear.weight.detach(), bias_of(linear), gelu, WEIGHT_TYPES.index(weights)
        )

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        return torch.ops.briskgemm.linear.default(x, residual, self.packed)


def swap_linears(model: nn.Module, weights: torch.dtype = torch.int8) -> nn.Module:
    """Replaces every Dense and nn.Linear below `model`, in place."""
    for name, child in model.named_children():
        if isinstance(child, Dense):
            setattr(model, name, Linear(child.linear, child.gelu, weights))
        elif type(child) is nn.Linear:
            setattr(model, name, Linear(child, False, weights))
        else:
            swap_linears(child, weights)
    return model


class Calibrated(nn.Module):
    """Works in floats and records the range of its output, until quantize_convs freezes it."""

    def __init__(self) -> None:
        super().__init__()
        self.observer = HistogramObserver()
        self.output: tuple[float, int] | None = None

    def freeze(self) -> None:
        scale, zero_point = self.observer.calculate_qparams()
        self.output = (float(scale), int(zero_point))
        del self.observer


class Quantize(Calibrated):
    def forward(self, x: Tensor) -> Tensor:
        if self.output is None:
            return self.observer(x)
        return torch.quantize_per_tensor(x, *self.output, torch.quint8)


class Conv2d(Calibrated):
    """clamp(conv(x) + residual) on quint8 tensors. `sources` produce x and the residual."""

    def __init__(
        self, conv: nn.Conv2d, bounds: tuple[float, float], sources: list[Calibrated]
    ) -> None:
        super().__init__()
        self.conv, self.bounds, self.sources = conv, bounds, sources

    def freeze(self) -> None:
        super().freeze()
        conv = self.conv
        given = [source.output for source in self.sources] + [(0.0, 0)]
        geometry = (conv.stride, conv.padding, conv.dilation, conv.groups)
        self.packed = torch.ops.briskgemm.pack_conv(
            conv.weight.detach(), bias_of(conv), *geometry, *self.bounds, *given[:2], self.output
        )
        del self.conv

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.output is not None:
            return torch.ops.briskgemm.conv.default(x, residual, self.packed)
        y = self.conv(x) if residual is None else self.conv(x) + residual
        return self.observer(y.clamp(*self.bounds))


BOUNDS: dict[type, tuple[float, float]] = {nn.ReLU: (0.0, math.inf), nn.ReLU6: (0.0, 6.0)}


class ConvSwapper:
    """Rewrites a traced model so that bytes flow from one convolution to the next."""

    def __init__(self, model: fx.GraphModule) -> None:
        self.model = model
        self.added: list[Calibrated] = []
        self.source: dict[fx.Node, Calibrated] = {}  # Who set the scale of each quantized node.

    def module(self, node: fx.Node | None) -> nn.Module | None:
        if node is None or node.op != "call_module":
            return None
        return self.model.get_submodule(node.target)

    def call(self, module: Calibrated, *inputs: fx.Node) -> fx.Node:
        name = f"briskgemm_{len(self.added)}"
        self.model.add_module(name, module)
        self.added.append(module)
        node = self.model.graph.call_module(name, inputs)
        self.source[node] = module
        return node

    def fused_with(self, conv: fx.Node) -> tuple[list[fx.Node], list[fx.Node]]:
        """The nodes of conv -> add -> activation that are there, and the inputs of that chain."""
        chain, inputs = [conv], [conv.args[0]]
        user = sole_user(conv)
        if user is not None and user.target is operator.add:
            # A sum goes to its later term, because by then the earlier one has been swapped.
            earlier = [term for term in user.all_input_nodes if term < conv]
            if earlier:
                chain.append(user)
                inputs += earlier
        if type(self.module(user := sole_user(chain[-1]))) in BOUNDS:
            chain.append(user)
        return chain, inputs

    def swap_conv(self, node: fx.Node, conv: nn.Conv2d) -> None:
        chain, inputs = self.fused_with(node)
        bounds = BOUNDS.get(type(self.module(chain[-1])), (-math.inf, math.inf))
        with self.model.graph.inserting_before(chain[-1]):
            inputs = [x if x in self.source else self.call(Quantize(), x) for x in inputs]
            swapped = self.call(Conv2d(conv, bounds, [self.source[x] for x in inputs]), *inputs)
        chain[-1].replace_all_uses_with(swapped)
        for old in reversed(chain):
            self.model.graph.erase_node(old)

    def rewrite(self) -> None:
        graph = self.model.graph
        for node in list(graph.nodes):
            module = self.module(node)
            if isinstance(module, nn.Conv2d) and pads_with_zeros(module):
                self.swap_conv(node, module)
            elif type(module) is nn.MaxPool2d and node.args[0] in self.source:
                self.source[node] = self.source[node.args[0]]
        for node in self.source:
            for user in [user for user in node.users if user not in self.source]:
                with graph.inserting_before(user):
                    user.replace_input_with(node, graph.call_method("dequantize", (node,)))
        self.model.delete_all_unused_submodules()
        self.model.recompile()


def pads_with_zeros(conv: nn.Conv2d) -> bool:
    """By stated amounts. Any other convolution stays in floats."""
    return conv.padding_mode == "zeros" and not isinstance(conv.padding, str)


def sole_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def traced(model: nn.Module) -> fx.GraphModule:
    """A copy of `model` with batch normalization folded into convolutions, and no nn.Identity."""
    result = fuse(model.eval())
    for node in list(result.graph.nodes):
        if node.op == "call_module" and type(result.get_submodule(node.target)) is nn.Identity:
            node.replace_all_uses_with(node.args[0])
            result.graph.erase_node(node)
    result.recompile()
    return result


def quantize_convs(model: nn.Module, calibration: Iterable[Tensor]) -> nn.Module:
    """A copy of `model`, which torch.fx must be able to trace, with static int8 convolutions.

    Batch normalization, residual sums, nn.ReLU and nn.ReLU6 are fused into them.
    """
    swapper = ConvSwapper(traced(model))
    swapper.rewrite()
    with torch.no_grad():
        for batch in calibration:
            swapper.model(batch)
    for module in swapper.added:
        module.freeze()
    return swapper.model
