"""The three networks, their inputs, and how each contender quantizes them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pydoc_data.topics import topics

import briskgemm_torch
import skimage.data
import torch
from briskgemm_torch import Dense
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.quantization import quantize_fx
from torch.ao.quantization.backend_config import fbgemm, onednn, x86
from transformers import (
    AutoModel,
    AutoModelForImageClassification,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

TIMED_TOKENS = 64
SENTENCES = 200
CALIBRATION_PHOTOS = ("astronaut", "chelsea", "rocket", "immunohistochemistry", "brick", "coins")
TEST_PHOTOS = ("coffee", "stereo_motorcycle", "camera", "retina", "hubble_deep_field", "grass")
BACKEND_CONFIGS = {
    "fbgemm": fbgemm.get_fbgemm_backend_config,
    "x86": x86.get_x86_backend_config,
    "onednn": onednn.get_onednn_backend_config,
}


@dataclass
class Network:
    run: Callable[[Tensor], Tensor]
    samples: list[Tensor]  # Batches of one, which suits engines that have one scale per batch.
    timed_batch: Tensor


class EncoderLayer(nn.Module):
    """A BERT or DistilBERT layer with query, key and value in one matrix. All contenders use it."""

    def __init__(self, layer: nn.Module, heads: int) -> None:
        super().__init__()
        # Both libraries' classes declare these in the order of their use.
        *qkv, out, up, down = (m for m in layer.modules() if isinstance(m, nn.Linear))
        self.norm1, self.norm2 = (m for m in layer.modules() if isinstance(m, nn.LayerNorm))
        self.qkv = nn.Linear(out.in_features, 3 * out.in_features)
        self.qkv.weight = nn.Parameter(torch.cat([part.weight for part in qkv]))
        self.qkv.bias = nn.Parameter(torch.cat([part.bias for part in qkv]))
        self.out, self.up, self.down = Dense(out), Dense(up, gelu=True), Dense(down)
        self.heads = heads

    def forward(self, x: Tensor, mask: Tensor | None = None, *_: object, **__: object) -> Tensor:
        qkv = self.qkv(x).view(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(*qkv.unbind(), attn_mask=mask)
        x = self.norm1(self.out(attended.transpose(1, 2).flatten(2), x))
        return self.norm2(self.down(self.up(x), x))


def prepare_encoder(model: nn.Module, layers: nn.ModuleList, contender: str) -> None:
    if contender == "reference":
        return
    for index, layer in enumerate(layers):
        layers[index] = EncoderLayer(layer, model.config.num_attention_heads)
    if contender == "briskgemm":
        briskgemm_torch.swap_linears(model)
    elif contender != "float":
        spec = {nn.Linear: quantization.per_channel_dynamic_qconfig}
        quantization.quantize_dynamic(model, spec, inplace=True)


def text_network(name: str, run: Callable[[Tensor], Tensor]) -> Network:
    """Takes its text from the Python language reference, which comes with Python."""
    blocks = {" ".join(block.split()) for page in topics.values() for block in page.split("\n\n")}
    prose = sorted(block for block in blocks if re.fullmatch(r"[A-Z][^=|>*]{80,}\.", block))
    tokenizer = AutoTokenizer.from_pretrained(name)
    samples = [
        tokenizer(text, truncation=True, max_length=TIMED_TOKENS, return_tensors="pt").input_ids
        for text in prose[:: len(prose) // SENTENCES][:SENTENCES]
    ]
    full = [sample for sample in samples if sample.shape[1] == TIMED_TOKENS]
    return Network(run, samples, torch.cat(full[:8]))


def minilm(contender: str) -> Network:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = AutoModel.from_pretrained(name).eval()
    model.pooler = None  # A sentence's embedding is the mean over its tokens.
    prepare_encoder(model, model.encoder.layer, contender)
    return text_network(name, lambda ids: nn.functional.normalize(model(ids)[0].mean(1)))


def distilbert(contender: str) -> Network:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model = AutoModelForSequenceClassification.from_pretrained(name).eval()
    prepare_encoder(model, model.distilbert.transformer.layer, contender)
    return text_network(name, lambda ids: model(ids).logits)


def crops(photo: str) -> Tensor:
    """The centre square of a scikit-image photograph and its four corners, each 224 x 224."""
    pixels = getattr(skimage.data, photo)()
    image = torch.from_numpy(pixels[0] if isinstance(pixels, tuple) else pixels) / 255
    image = image.permute(2, 0, 1) if image.dim() == 3 else image.expand(3, -1, -1)
    _, height, width = image.shape
    side = min(height, width)
    part = side * 3 // 4
    squares = [((height - side) // 2, (width - side) // 2, side)]
    squares += [(y, x, part) for y in (0, height - part) for x in (0, width - part)]
    resized = [
        nn.functional.interpolate(
            image[None, :, y : y + n, x : x + n], (224, 224), mode="bilinear", antialias=True
        )
        for y, x, n in squares
    ]
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return ((torch.cat(resized) - mean) / deviation).contiguous(memory_format=torch.channels_last)


def quantize_with_fx(model: nn.Module, engine: str, calibration: list[Tensor]) -> nn.Module:
    """PyTorch's own recipe, with the engine's default observers and fusions."""
    config = BACKEND_CONFIGS[engine]()
    mapping = quantization.get_default_qconfig_mapping(engine)
    observed = quantize_fx.prepare_fx(model, mapping, (calibration[0],), backend_config=config)
    for batch in calibration:
        observed(batch)
    return quantize_fx.convert_fx(observed, backend_config=config)


def resnet(contender: str) -> Network:
    full = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    photos = torch.cat([crops(photo) for photo in TEST_PHOTOS])
    samples, timed_batch = list(photos.split(1)), photos[:8]
    if contender == "reference":
        return Network(lambda images: full(images).logits, samples, timed_batch)

    # The same modules without their Python wrappers, which torch.fx can't trace.
    stem = full.resnet.embedder
    blocks = [block for stage in full.resnet.encoder.stages for block in stage.layers]
    model = nn.Sequential(stem.embedder, stem.pooler, *blocks, full.resnet.pooler, *full.classifier)
    model = briskgemm_torch.traced(model).to(memory_format=torch.channels_last)
    calibration = [crops(photo) for photo in CALIBRATION_PHOTOS]
    if contender == "briskgemm":
        model = briskgemm_torch.swap_linears(briskgemm_torch.quantize_convs(model, calibration))
    elif contender != "float":
        model = quantize_with_fx(model, contender, calibration)
    return Network(model, samples, timed_batch)


NETWORKS = {"MiniLM": minilm, "DistilBERT": distilbert, "ResNet-50": resnet}
