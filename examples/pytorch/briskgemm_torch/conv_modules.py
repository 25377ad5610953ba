"""The modules of a statically quantized model. They work in floats until they are frozen."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.ao.quantization import HistogramObserver

from .packed import Packed


class Stage(nn.Module):
    """Takes or gives bytes once it is frozen. `bytes` is their scale and zero point."""

    bytes: tuple[float, int] | None = None

    def freeze(self, sources: Sequence["Stage"]) -> None:
        """`sources` made this module's inputs, and are frozen already."""
        self.bytes = sources[0].bytes

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.bytes, dtype=torch.float64)

    def set_extra_state(self, state: Tensor) -> None:
        self.bytes = (float(state[0]), int(state[1]))


class Calibrated(Stage):
    """Chooses the scale and zero point from the range that its output had."""

    def __init__(self) -> None:
        super().__init__()
        self.observer = HistogramObserver()

    def observe(self, x: Tensor) -> Tensor:
        if x.numel() == 0 or not x.isfinite().all():
            raise ValueError("in calibration a convolution met an empty tensor, a NaN or infinity")
        self.observer(x.float())
        return x

    def freeze(self, sources: Sequence[Stage]) -> None:
        scale, zero_point = self.observer.calculate_qparams()
        self.bytes = (float(scale), int(zero_point))
        del self.observer


class Quantize(Calibrated):
    def forward(self, x: Tensor) -> Tensor:
        if self.bytes is None:
            return self.observe(x.clone())
        return torch.ops.briskgemm.quantize.default(x, *self.bytes)


class Dequantize(Stage):
    """Gives floats of the type and layout of `like`, on which a later `.view` may depend."""

    def __init__(self, like: Tensor) -> None:
        super().__init__()
        self.register_buffer("dtype_marker", like.new_empty(0), persistent=False)
        self.contiguous = like.is_contiguous()

    def forward(self, x: Tensor) -> Tensor:
        if self.bytes is None:
            return x.clone()
        scale, zero_point = self.bytes
        y = (x.contiguous() if self.contiguous else x).to(self.dtype_marker.dtype)
        return y.sub_(zero_point).mul_(scale)


class MaxPool2d(Stage):
    def __init__(self, pool: nn.MaxPool2d) -> None:
        super().__init__()
        sizes = (pool.kernel_size, pool.stride, pool.padding, pool.dilation)
        self.options = (*map(nn.modules.utils._pair, sizes), pool.ceil_mode)

    def forward(self, x: Tensor) -> Tensor:
        if self.bytes is None:
            return torch.max_pool2d(x, *self.options)
        return torch.ops.briskgemm.max_pool2d.default(x, *self.options)


def padding_of(conv: nn.Module) -> tuple[Sequence[int], Sequence[int]]:
    """Before and after each dimension. They differ if "same" meets a kernel of even extent."""
    if not isinstance(conv.padding, str):
        return conv.padding, conv.padding
    last_first = conv._reversed_padding_repeated_twice
    return last_first[-2::-2], last_first[::-2]


class Conv(Packed, Calibrated):
    """clamp(conv(x) + residual) on bytes."""

    def __init__(self, conv: nn.Module, bounds: tuple[float, float]) -> None:
        super().__init__()
        self.conv, self.bounds = conv, bounds

    def freeze(self, sources: Sequence[Stage]) -> None:
        super().freeze(sources)
        conv = self.conv
        weight = conv.weight
        if conv.transposed:  # PyTorch keeps these by input channel, and we by output channel.
            weight = weight.unflatten(0, (conv.groups, -1)).transpose(1, 2).flatten(0, 1)
        self.packed = torch.ops.briskgemm.pack_conv(
            weight,
            conv.bias,
            conv.stride,
            *padding_of(conv),
            conv.dilation,
            conv.groups,
            conv.output_padding if conv.transposed else None,
            *self.bounds,
            sources[0].bytes,
            sources[1].bytes if len(sources) > 1 else (0.0, 0),
            self.bytes,
        )
        del self.conv

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.bytes is not None:
            return torch.ops.briskgemm.conv.default(x, residual, self.packed)
        y = self.conv(x) if residual is None else self.conv(x) + residual
        return self.observe(y.clamp(*self.bounds))
