"""What swapped linear layers and convolutions have in common."""

import warnings
from typing import Any

from torch import Tensor, nn


class LeftInFloats(UserWarning):
    """Names the layers that were not swapped. They compute what they did before."""


def report(left: dict[str, str]) -> None:
    if left:
        lines = [f"  {name or 'the model itself'}: {reason}" for name, reason in left.items()]
        warnings.warn("\n".join(["Left in floats:", *lines]), LeftInFloats, stacklevel=3)


def has_hooks(module: nn.Module) -> bool:
    """Whether calling `module` does anything but run its class's forward."""
    return bool(module._forward_hooks or module._forward_pre_hooks) or "forward" in vars(module)


class Packed(nn.Module):
    """Holds one of BriskGEMM's layers, and puts its saved bytes into the state_dict."""

    packed: Any

    def get_extra_state(self) -> Tensor:
        return self.packed.save()

    def set_extra_state(self, state: Tensor) -> None:
        self.packed = self.packed.load_alike(state)
