"""Swaps BriskGEMM's layers into PyTorch models, for inference.

Load the operators first, with `torch.ops.load_library(path)`.
"""

from .convs import quantize_convs
from .linears import Dense, swap_linears
from .packed import LeftInFloats
from .tracing import traced

__all__ = ["Dense", "LeftInFloats", "quantize_convs", "swap_linears", "traced"]
