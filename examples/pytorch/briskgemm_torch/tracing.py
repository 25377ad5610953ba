"""Turns a model into a graph that computes the same, with batch normalization folded away."""

import copy
import itertools
from typing import Any

from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from .packed import Packed, has_hooks

CONVS = (
    nn.Conv1d,
    nn.Conv2d,
    nn.Conv3d,
    nn.ConvTranspose1d,
    nn.ConvTranspose2d,
    nn.ConvTranspose3d,
)
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
STATISTICS = ("running_mean", "running_var", "eps", "weight", "bias")


class Tracer(fx.Tracer):
    proxy_buffer_attributes = True  # Otherwise arithmetic on a buffer would run only once.

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        """Hooks only run if their module is still called, so such a module stays whole."""
        return (
            has_hooks(module) or isinstance(module, Packed) or super().is_leaf_module(module, name)
        )


def copy_for_inference(model: nn.Module) -> nn.Module:
    # deepcopy refuses tensors that were computed from parameters, as weight_norm's are.
    attributes = [value for module in model.modules() for value in vars(module).values()]
    computed = [value for value in attributes if isinstance(value, Tensor) and not value.is_leaf]
    return copy.deepcopy(model, {id(value): value.detach().clone() for value in computed}).eval()


def plain_module(node: fx.Node | None) -> Any:
    """The module that `node` calls, if it has no hooks and gets one positional argument."""
    if node is None or node.op != "call_module" or len(node.args) != 1 or node.kwargs:
        return None
    module = node.graph.owning_module.get_submodule(node.target)
    return None if has_hooks(module) else module


def add_module(model: nn.Module, stem: str, module: nn.Module) -> str:
    """Under a new name, which it returns."""
    name = next(f"{stem}_{n}" for n in itertools.count() if not hasattr(model, f"{stem}_{n}"))
    model.add_module(name, module.eval())
    return name


def sole_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def batch_norm_statistics(model: fx.GraphModule, node: fx.Node | None) -> list[Any] | None:
    """The STATISTICS that `node` normalizes with, if they are fixed."""
    if type(norm := plain_module(node)) in BATCH_NORMS:
        values = [getattr(norm, name) for name in STATISTICS]
    elif node is not None and node.target is nn.functional.batch_norm:  # As in timm's models.
        given = node.normalized_arguments(model, normalize_to_only_use_kwargs=True).kwargs
        sources = [given[name] for name in STATISTICS]
        if given["training"] or any(getattr(x, "op", "get_attr") != "get_attr" for x in sources):
            return None
        values = fx.map_arg(sources, lambda x: fx.graph_module._get_attr(model, x.target))
    else:
        return None
    return None if values[0] is None else values


def fold_batch_norm(model: fx.GraphModule, node: fx.Node, conv: nn.Module) -> None:
    for user in list(node.users):
        if user.target is getattr and user.args[1] == "ndim":  # The input has as many.
            user.replace_input_with(node, node.args[0])
    norm = sole_user(node)
    statistics = batch_norm_statistics(model, norm)
    if norm is None or statistics is None or (conv.transposed and conv.groups > 1):
        return
    folded = copy.deepcopy(conv)  # Other nodes may call the same module, or read its weights.
    folded.weight, folded.bias = fuse_conv_bn_weights(
        conv.weight, conv.bias, *statistics, transpose=conv.transposed
    )
    node.target = add_module(model, node.name, folded)
    norm.replace_all_uses_with(node)
    model.graph.erase_node(norm)


def traced(model: nn.Module) -> fx.GraphModule:
    """A copy of `model` with batch normalization folded into convolutions, and no nn.Identity."""
    if has_hooks(model):
        raise ValueError("tracing would lose the model's own hooks; put them on the result instead")
    root = copy_for_inference(model)
    if Tracer().is_leaf_module(root, ""):
        root = nn.Sequential(root).eval()
    result = fx.GraphModule(root, Tracer().trace(root))
    for node in list(result.graph.nodes):
        if type(plain_module(node)) is nn.Identity:
            node.replace_all_uses_with(node.args[0])
            result.graph.erase_node(node)
    for node in result.graph.find_nodes(op="call_module"):
        if node.users and type(conv := plain_module(node)) in CONVS:
            fold_batch_norm(result, node, conv)
    result.delete_all_unused_submodules()
    result.recompile()
    return result.eval()
