"""Checks that swapped models are right, or are refused, on small models of many kinds."""

import copy
import io
import operator
import sys
import unittest
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from briskgemm_torch import Dense, LeftInFloats, quantize_convs, swap_linears
from briskgemm_torch.conv_modules import Conv, Dequantize, MaxPool2d, Quantize
from briskgemm_torch.linears import FusedDense, Linear
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.nn.utils import parametrizations, prune

IMAGES = (4, 8, 10, 10)


class Net(nn.Module):
    """A model whose forward is `function(self, *inputs)`, with the parts given as attributes."""

    def __init__(self, function: Callable[[Any, Tensor], Any], **parts: Any) -> None:
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x: Tensor) -> Any:
        return self.function(self, x)


def conv(**options: Any) -> nn.Module:
    return nn.Conv2d(8, 8, 3, padding=1, **options)


def norm(kind: type[nn.Module] = nn.BatchNorm2d) -> nn.Module:
    """Far from the identity, so that folding it wrongly shows."""
    layer = kind(8)
    for values in (layer.weight.data, layer.bias.data, layer.running_mean, layer.running_var):
        values.uniform_(0.3, 2)
    return layer


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 6, bias=False))


def cnn() -> nn.Module:
    return nn.Sequential(conv(), norm(), nn.ReLU(), nn.MaxPool2d(2), conv())


def count(model: nn.Module, kind: type) -> int:
    return sum(isinstance(module, kind) for module in model.modules())


class Case(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(1)
        self.enterContext(torch.no_grad())
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", LeftInFloats)

    def assert_near(self, got: Tensor, expected: Tensor, tolerance: float = 0.05) -> None:
        self.assertEqual((got.shape, got.dtype), (expected.shape, expected.dtype))
        self.assertLess((got - expected).norm(), tolerance * expected.norm())

    @contextmanager
    def reports(self, pattern: str) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LeftInFloats)
            yield
        self.assertRegex("".join(str(warning.message) for warning in caught), pattern)

    def swapped(self, model: nn.Module, x: Tensor | None = None) -> nn.Module:
        x = torch.randn(5, 10) if x is None else x
        expected = model.eval()(x)
        self.assert_near(swap_linears(model)(x), expected)
        return model

    def quantized(self, model: nn.Module, x: Tensor | None = None) -> nn.Module:
        x = torch.randn(IMAGES) if x is None else x
        result = quantize_convs(model, [x])
        self.assert_near(result(x.clone()), model.eval()(x.clone()))
        return result


class BothKinds(Case):
    def models(self) -> list[nn.Module]:
        """New weights and, for the convolutions, new scales every time."""
        calibration = torch.randn(IMAGES) * (1 + torch.rand(()))
        dense = Dense(nn.Linear(10, 4), gelu=True)
        return [swap_linears(mlp()), swap_linears(dense), quantize_convs(cnn(), [calibration])]

    def test_state_dict_carries_the_layers(self) -> None:
        x = torch.randn(IMAGES)
        for source, target in zip(self.models(), self.models(), strict=True):
            self.assertFalse(torch.equal(target(x), source(x)))
            file = io.BytesIO()
            torch.save(source.state_dict(), file)
            target.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
            self.assertTrue(torch.equal(target(x), source(x)))

    def test_other_state_dicts_are_refused(self) -> None:
        for model in self.models():
            with self.assertRaisesRegex(RuntimeError, "Missing key"):
                model.load_state_dict({})
        with self.assertRaisesRegex(RuntimeError, "Unexpected key"):
            swap_linears(mlp()).load_state_dict(mlp().state_dict())
        wide, narrow = swap_linears(nn.Linear(4, 3)), swap_linears(nn.Linear(4, 2))
        with self.assertRaisesRegex(RuntimeError, "size mismatch"):
            wide.load_state_dict(narrow.state_dict())

    def test_copies_compute_the_same(self) -> None:
        x = torch.randn(IMAGES)
        for model in self.models():
            file = io.BytesIO()
            torch.save(model, file)
            loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
            self.assertTrue(torch.equal(loaded(x), model(x)))
            self.assertTrue(torch.equal(copy.deepcopy(model)(x), model(x)))

    def test_tracers_record_the_operators(self) -> None:
        example, x = torch.randn(IMAGES), torch.randn(IMAGES)
        for model in self.models():
            self.assertTrue(torch.equal(make_fx(model)(example)(x), model(x)))
            self.assertTrue(torch.equal(torch.jit.trace(model, example)(x), model(x)))
            self.assertTrue(torch.equal(torch.compile(model, backend="aot_eager")(x), model(x)))

    def test_other_float_types(self) -> None:
        for dtype in (torch.bfloat16, torch.float16, torch.float64):
            x = torch.randn(IMAGES, dtype=dtype)
            self.swapped(mlp().to(dtype), x)
            self.quantized(cnn().to(dtype), x)
            for model in self.models():
                self.assertEqual(model.to(dtype)(x).dtype, dtype)

    def test_either_order(self) -> None:
        x = torch.randn(IMAGES)
        model = nn.Sequential(conv(), nn.Linear(10, 10), conv())
        expected = model(x)
        self.assert_near(swap_linears(quantize_convs(model, [x]))(x), expected)
        self.assertTrue(torch.equal(model(x), expected))
        self.assert_near(quantize_convs(swap_linears(model), [x])(x), expected)


class Linears(Case):
    def test_each_weight_type_has_its_precision(self) -> None:
        layer, x = nn.Linear(100, 50), torch.randn(5, 100)
        finest_first = (torch.float32, torch.float16, torch.bfloat16, torch.int8)
        results = [swap_linears(copy.deepcopy(layer), weights)(x) for weights in finest_first]
        errors = [float((result - layer(x)).norm()) for result in results]
        self.assertEqual(errors, sorted(set(errors)))
        self.assert_near(results[-1], layer(x), 0.02)

    def test_hooks_stay(self) -> None:
        model = nn.Sequential(nn.Linear(10, 10), Dense(nn.Linear(10, 10), gelu=True))
        model[0].register_forward_pre_hook(lambda _, inputs: inputs[0] + 1)
        model[1].linear.register_forward_hook(lambda _, __, y: -y)
        handle = model[1].register_forward_hook(lambda _, __, y: 2 * y)
        self.assertEqual(count(self.swapped(model), Linear), 2)
        x = torch.randn(10)
        doubled = model(x)
        handle.remove()
        self.assertTrue(torch.equal(2 * model(x), doubled))

    def test_computed_weights_are_left(self) -> None:
        for wrap in (
            nn.utils.weight_norm,
            nn.utils.spectral_norm,
            parametrizations.weight_norm,
            lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
        ):
            model = nn.Sequential(wrap(nn.Linear(10, 10)))
            model.load_state_dict(nn.Sequential(wrap(nn.Linear(10, 10))).state_dict())
            with self.reports("0"):
                self.assertEqual(count(self.swapped(model), Linear), 0)

    def test_what_is_left_is_named(self) -> None:
        class Doubled(nn.Linear):
            def forward(self, x: Tensor) -> Tensor:
                return 2 * super().forward(x)

        replaced, infinite = nn.Linear(2, 2), nn.Linear(2, 2)
        replaced.forward = torch.neg
        infinite.weight[0, 0] = torch.inf
        meta = nn.Linear(2, 2, device="meta")
        for layer in (Doubled(2, 2), replaced, infinite, meta, nn.LSTM(2, 2), nn.LazyLinear(2)):
            kind = type(layer)
            with self.reports("odd: "):
                swap_linears(nn.ModuleDict({"odd": layer}))
            self.assertIs(type(layer), kind)

    def test_a_layer_with_two_names(self) -> None:
        layer = nn.Linear(10, 10)
        model = self.swapped(nn.Sequential(layer, nn.Tanh(), layer, Dense(layer)))
        self.assertIs(model[0], model[2])
        self.assertEqual(count(model, nn.Linear), count(model, Linear))

    def test_dense_broadcasts_its_residual(self) -> None:
        model = Net(lambda m, x: m.dense(x, x[0]), dense=Dense(nn.Linear(10, 10), gelu=True))
        self.assertEqual(count(self.swapped(model), FusedDense), 1)

    def test_weights_can_be_read(self) -> None:
        for layer in (nn.Linear(40, 6), transformers.Conv1D(6, 40)):
            layer.bias.normal_()
            weight, bias = layer.weight, layer.bias
            swap_linears(layer)
            with torch.inference_mode():
                self.assert_near(layer.weight[1:].T * 1, weight[1:].T, 0.01)
            self.assert_near(layer.weight, weight, 0.01)
            self.assertTrue(torch.equal(layer.bias, bias))
        layer, other = swap_linears(nn.Linear(4, 4)), swap_linears(nn.Linear(4, 4))
        self.assertFalse(torch.equal(layer.weight, other.weight))
        layer.load_state_dict(other.state_dict())
        self.assertTrue(torch.equal(layer.weight, other.weight))

    def test_weights_cannot_be_changed(self) -> None:
        layer = swap_linears(nn.Linear(4, 4))
        changes: list[Callable[[], object]] = [
            lambda: layer.weight.zero_(),
            lambda: layer.weight.data.mul_(2),
            lambda: layer.bias[0].fill_(1),
            lambda: operator.setitem(layer.weight, 0, 1),
            lambda: torch.add(torch.ones(4), 1, out=layer.bias),
            lambda: torch._foreach_zero_([layer.weight]),
            lambda: setattr(layer.weight, "data", torch.ones(4, 4)),
            lambda: setattr(layer, "weight", nn.Parameter(torch.ones(4, 4))),
            layer.reset_parameters,
        ]
        for change in changes:
            self.assertRaises((RuntimeError, KeyError), change)

    def test_gradients_are_refused(self) -> None:
        x = torch.randn(4, requires_grad=True)
        with torch.enable_grad(), self.assertRaisesRegex(RuntimeError, "not implemented"):
            (x + swap_linears(nn.Linear(4, 4))(x)).sum().backward()

    def test_transformer_encoder_runs_its_swapped_layers(self) -> None:
        layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        padding = torch.arange(5) >= torch.tensor([[5], [3]])
        model = Net(
            lambda m, x: m.encoder(x, src_key_padding_mask=padding)[~padding],
            encoder=nn.TransformerEncoder(layer, 2),
        )
        with self.reports("self_attn"):
            self.swapped(model, torch.randn(2, 5, 16))
        self.assertEqual(model.encoder.layers[1].linear1.unpacked, {})

    def test_language_models(self) -> None:
        t5 = transformers.T5Config(vocab_size=50, d_model=32, d_kv=8, d_ff=64, num_layers=1)
        gpt2 = transformers.GPT2Config(n_embd=32, n_head=2, n_layer=1)
        for inner, layers in (
            (transformers.T5EncoderModel(t5), 6),
            (transformers.GPT2LMHeadModel(gpt2), 5),
        ):
            model = Net(lambda m, ids: m.inner(ids)[0], inner=inner)
            self.assertEqual(count(self.swapped(model, torch.randint(50, (2, 7))), Linear), layers)


class Convs(Case):
    def test_a_residual_block_stays_in_bytes(self) -> None:
        def block(m: Any, x: Tensor) -> Tensor:
            x = m.stem(x)
            y = m.norm(m.b(functional.relu(m.a(x), inplace=True)))
            y += x
            return m.relu(y)

        parts = {"a": conv(), "b": conv(), "norm": norm(), "relu": nn.ReLU(inplace=True)}
        result = self.quantized(Net(block, stem=cnn(), **parts))
        kinds = [type(module) for module in result.children() if type(module) is not nn.Module]
        self.assertCountEqual(kinds, [Quantize, MaxPool2d, Dequantize] + 4 * [Conv])

    def test_every_kind_of_convolution(self) -> None:
        for layer, shape in (
            (nn.Conv1d(8, 4, 3, stride=2, dilation=2), (2, 8, 20)),
            (nn.Conv2d(8, 4, (2, 5), padding="same", dilation=(3, 1)), IMAGES),
            (nn.Conv2d(8, 8, 3, padding="valid", groups=8, bias=False), IMAGES[1:]),
            (nn.Conv3d(8, 4, (1, 2, 3), padding=(0, 1, 2)), (2, 8, 4, 5, 6)),
            (nn.ConvTranspose1d(8, 4, 4, stride=2, padding=1), (2, 8, 20)),
            (nn.ConvTranspose2d(8, 6, 3, stride=2, output_padding=(1, 0), groups=2), IMAGES),
        ):
            with self.subTest(layer):
                self.assertEqual(count(self.quantized(layer, torch.randn(shape)), Conv), 1)

    def test_batch_norms_fold(self) -> None:
        class NormAndActivation(nn.BatchNorm2d):  # As timm has it.
            def forward(self, x: Tensor) -> Tensor:
                torch._assert(x.ndim == 4, "expected images")
                statistics = (self.running_mean, self.running_var, self.weight, self.bias)
                return functional.batch_norm(x, *statistics, False, 0.1, self.eps).relu()

        for layers in (
            (conv(), norm(NormAndActivation)),
            (nn.ConvTranspose2d(8, 8, 2), norm()),
            (conv(), nn.BatchNorm2d(8, affine=False)),
        ):
            result = self.quantized(nn.Sequential(conv(), *layers, conv()))
            self.assertEqual(count(result, Dequantize), 1)

    def test_batch_norms_that_must_not_fold(self) -> None:
        for function in (
            lambda m, x: m.norm(y := m.conv(x)) * y,
            lambda m, x: m.norm(m.conv(x)) * m.conv(x.flip(2)),
            lambda m, x: m.norm(m.conv(x)) * m.conv.weight.abs().sum(),
            lambda m, x: m.unfixed(m.conv(x)),
            lambda m, x: m.norm(m.grouped(x)),
        ):
            unfixed = nn.BatchNorm2d(8, track_running_stats=False)
            grouped = nn.ConvTranspose2d(8, 8, 2, groups=8)
            self.quantized(
                Net(function, conv=conv(), norm=norm(), unfixed=unfixed, grouped=grouped)
            )

    def test_changes_in_place_reach_every_user(self) -> None:
        def relu(m: Any, x: Tensor) -> Tensor:
            y = m.a(x)
            return m.b(m.relu(y)) + y

        def through_a_view(m: Any, x: Tensor) -> Tensor:
            y = m.a(x)
            before = m.b(y)
            y[:, :4].mul_(-3)
            return before + m.b(y)

        def between_conv_and_sum(m: Any, x: Tensor) -> Tensor:
            y = m.a(x)
            x.neg_()
            return y + x

        for function in (relu, through_a_view, between_conv_and_sum):
            self.quantized(Net(function, a=conv(), b=conv(), relu=nn.ReLU(inplace=True)))

    def test_what_tracing_gets_wrong_is_refused(self) -> None:
        def two_names(m: Any, x: Tensor) -> Tensor:
            y = other_name = m.conv(x)
            y += x
            return other_name

        with self.assertRaisesRegex(ValueError, "differ"):
            quantize_convs(Net(two_names, conv=conv()), [torch.randn(IMAGES)])

    def test_sums_and_views(self) -> None:
        for function in (
            lambda m, x: x.mean((2, 3), keepdim=True) + m.conv(x),
            lambda m, x: x + m.conv(x.mean((2, 3), keepdim=True)),
            lambda m, x: x.size(1) + m.conv(x),
            lambda m, x: torch.add(m.conv(x), x, alpha=-2),
            lambda m, x: (y := m.conv(x)) + y,
            lambda m, x: m.conv(x).view(x.size(0), -1),
            lambda m, x: m.pool(m.conv(x)).view(x.size(0), -1),
        ):
            self.quantized(Net(function, conv=conv(), pool=nn.MaxPool2d(3, 2, ceil_mode=True)))
        images = torch.randn(IMAGES).contiguous(memory_format=torch.channels_last)
        self.quantized(Net(lambda m, x: m.conv(x).movedim(1, 3).view(-1, 8), conv=conv()), images)

    def test_a_sum_that_only_broadcasts_after_calibration(self) -> None:
        model = Net(lambda m, x: x[:1] + m.conv(x), conv=conv())
        x = torch.randn(IMAGES)
        self.assert_near(quantize_convs(model, x.split(1))(x), model(x))

    def test_hooks_stay(self) -> None:
        for name in ("0", "0.0", "0.1", "0.2", "0.3"):
            model = nn.Sequential(cnn(), conv())
            seen: list[Tensor] = []
            hooked = model.get_submodule(name)
            hooked.register_forward_hook(lambda _, __, y, seen=seen: seen.append(y))
            hooked.register_forward_hook(lambda _, __, y: 1 - y)
            warnings.simplefilter("ignore", LeftInFloats)
            result = self.quantized(model)
            seen.clear()
            result(torch.randn(IMAGES))
            self.assertEqual([y.dtype for y in seen], [torch.float32])
        model.register_forward_hook(lambda _, __, y: -y)
        with self.assertRaisesRegex(ValueError, "hooks"):
            quantize_convs(model, [torch.randn(IMAGES)])

    def test_what_is_left_is_named(self) -> None:
        with torch.enable_grad():
            normed = nn.utils.weight_norm(conv())
        normed.weight_g.mul_(3)
        function = Net(lambda m, x: functional.conv2d(x, m.conv.weight), conv=conv())
        parametrized = parametrizations.weight_norm(conv())
        for layer in (conv(padding_mode="reflect"), normed, parametrized, function):
            with self.reports("0|conv2d"):
                result = self.quantized(nn.Sequential(layer, norm(), conv()))
            self.assertEqual(count(result, Conv), 1)

    def test_bad_calibration_is_refused(self) -> None:
        for batches in ([], iter(()), [torch.empty(0, 8, 4, 4)], [torch.full(IMAGES, torch.nan)]):
            with self.assertRaisesRegex(ValueError, "calibration"):
                quantize_convs(cnn(), batches)

    def test_the_model_is_not_changed(self) -> None:
        model = cnn()
        before = copy.deepcopy(model.state_dict())
        with torch.inference_mode():
            quantize_convs(model, [torch.randn(IMAGES)])
        self.assertTrue(model.training)
        torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


if __name__ == "__main__":
    torch.ops.load_library(sys.argv.pop(1))
    unittest.main()
