"""Dynamic quantization: linear layers on packed weights, from floats to floats."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from .packed import Packed, has_hooks, report

WEIGHT_TYPES = (torch.int8, torch.float16, torch.bfloat16, torch.float32)  # As in WeightType.
GPT2_CONV1D = "transformers.pytorch_utils.Conv1D"  # A linear layer with transposed weights.
READ_ONLY = "packed weights can't be changed; change them before swapping"
NOT_LINEAR = (nn.Embedding, nn.EmbeddingBag, nn.LayerNorm, nn.modules.conv._ConvNd)


class ReadOnly(Tensor):
    """A tensor whose values are only fetched when someone computes with them."""

    fetch: Callable[[], Tensor]

    def __new__(cls, like: Tensor, fetch: Callable[[], Tensor]) -> "ReadOnly":
        self = Tensor._make_wrapper_subclass(cls, like.shape, like.stride(), dtype=like.dtype)
        self.fetch = fetch
        return self

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Having this makes nn.TransformerEncoderLayer call its layers, not read their weights."""
        if getattr(func, "__name__", "") == "__set__":  # As in `weight.data = ...`.
            raise RuntimeError(READ_ONLY)
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        written = [args[0], kwargs.get("out")] if func._schema.is_mutable else []
        if any(isinstance(tensor, ReadOnly) for tensor in tree_leaves(written)):
            raise RuntimeError(READ_ONLY)
        args, kwargs = tree_map_only(ReadOnly, lambda tensor: tensor.fetch(), (args, kwargs))
        result = func(*args, **kwargs)
        if func.is_view:
            return tree_map_only(Tensor, lambda view: ReadOnly(view, lambda: view), result)
        return result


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


class FusedDense(Packed):
    """What a Dense turns into."""

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        return torch.ops.briskgemm.linear.default(x, residual, self.packed)


class Linear(Packed, nn.Linear):
    """What an nn.Linear turns into. Its `weight` and `bias` can be read, but not changed."""

    def forward(self, input: Tensor) -> Tensor:
        return torch.ops.briskgemm.linear.default(input, None, self.packed)

    def set_extra_state(self, state: Tensor) -> None:
        super().set_extra_state(state)
        self.unpacked: dict[str, Tensor] = {}

    def read_only(self, name: str, unpack: Callable[[], Tensor]) -> Tensor | None:
        if name not in self.shapes:
            return None
        like = torch.empty(self.shapes[name], dtype=self.dtype_marker.dtype, device="meta")

        def fetch() -> Tensor:
            if name not in self.unpacked:
                with torch.inference_mode(False):  # It outlives the mode that it is first read in.
                    self.unpacked[name] = unpack().contiguous()
            return self.unpacked[name].to(like.dtype)

        return ReadOnly(like, fetch)

    @property
    def weight(self) -> Tensor | None:
        return self.read_only("weight", self.packed.weights)

    @property
    def bias(self) -> Tensor | None:
        return self.read_only("bias", lambda: self.forward(torch.zeros(self.in_features)))


class TransposedLinear(Linear):
    """What GPT-2's Conv1D turns into."""

    @property
    def weight(self) -> Tensor | None:
        return self.read_only("weight", lambda: self.packed.weights().T)


def is_conv1d(module: nn.Module) -> bool:
    return f"{type(module).__module__}.{type(module).__name__}" == GPT2_CONV1D


def obstacle(layer: nn.Module) -> str | None:
    """Why `layer` can't be packed, if it can't."""
    if type(layer) is not nn.Linear and not is_conv1d(layer):
        return f"its class is {type(layer).__name__}, not a plain nn.Linear"
    if "forward" in vars(layer):
        return "its forward has been replaced"
    if not {"weight", "bias"} <= layer._parameters.keys():
        return "a hook computes its weights, as in weight_norm or pruning"
    if not layer.weight.is_cpu or not layer.weight.is_floating_point():
        return f"its weights are {layer.weight.dtype} on {layer.weight.device}"
    return None


def swap(module: nn.Module, weights: torch.dtype) -> str | None:
    """Packs `module`, or says why not.

    It changes class and stays the same object, so its hooks and every reference to it hold.
    """
    fuses = type(module) is Dense and "forward" not in vars(module) and not has_hooks(module.linear)
    layer = module.linear if fuses else module
    if reason := obstacle(layer):
        return reason
    matrix = layer.weight.T if is_conv1d(layer) else layer.weight
    try:
        module.packed = torch.ops.briskgemm.pack_linear(
            matrix, layer.bias, fuses and module.gelu, WEIGHT_TYPES.index(weights)
        )
    except ValueError as error:
        return str(error)
    if fuses:
        del module.linear
        module.__class__ = FusedDense
        return None
    module.out_features, module.in_features = matrix.shape
    module.shapes = {name: values.shape for name, values in module.named_parameters(recurse=False)}
    module.unpacked = {}
    del module.weight, module.bias
    # Being a parameter, this follows `model.to(dtype)`, and `next(model.parameters())` finds it.
    module.dtype_marker = nn.Parameter(matrix.new_empty(0), requires_grad=False)
    module.__class__ = TransposedLinear if is_conv1d(module) else Linear
    return None


def swap_linears(model: nn.Module, weights: torch.dtype = torch.int8) -> nn.Module:
    """Packs every Dense, nn.Linear and GPT-2 Conv1D of `model`, in place.

    A LeftInFloats warning names every other module that has a matrix of weights.
    """
    if weights not in WEIGHT_TYPES:
        raise ValueError(f"weights is {weights}, but must be one of {WEIGHT_TYPES}")
    left = {}
    # The walk is lazy, so it doesn't reach the linear layer of a Dense that has been fused.
    for name, module in model.named_modules():
        reason = swap(module, weights)
        own = module.parameters(recurse=False)
        has_matrix = any(nn.parameter.is_lazy(values) or values.dim() > 1 for values in own)
        if reason and has_matrix and not isinstance(module, NOT_LINEAR):
            left[name] = reason
    report(left)
    return model
