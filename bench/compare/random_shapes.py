"""Draws a fresh list with the suites, kinds and counts of shapes.txt."""

import math
from random import Random

from shapes import Suites

STREAM_BYTES = 128 << 20  # All copies of a streamed case's weights; more than a last-level cache.


class Draw(Random):
    def between(self, low: int, high: int) -> int:
        """Is as likely to fall in one octave as in another."""
        return int(math.exp(self.uniform(math.log(low), math.log(high + 1))))

    def size(self, low: int, high: int) -> int:
        """Any number, a multiple of 8 or 64, or a power of two, whose strides collide in cache."""
        size = self.between(low, high)
        step = self.choice([1, 1, 8, 64, 1 << size.bit_length() - 1])
        return max(low, size // step * step) if size >= step else size

    def gemm(self, kind: str, fewest_rows: int, most_rows: int, widest: int) -> str:
        m = self.size(fewest_rows, most_rows)
        n = self.size(1, 64) if self.random() < 0.2 else self.size(64, widest)
        k = self.size(3, 64) if self.random() < 0.2 else self.size(64, widest)
        return f"{kind} {m} {n} {k}"

    def stream(self, kind: str) -> str:
        n, k = self.size(1024, 6000), self.size(768, 6000)
        copies = math.ceil(STREAM_BYTES / (n * k * (2 if kind == "fp16" else 1)))
        return f"{kind} {self.between(1, 8)} {n} {k} {copies}"

    def blocks(self, kind: str, fewest_rows: int, most_rows: int) -> tuple[str, int]:
        """A language model's layer with weights in blocks, and the bytes of those."""
        n, k = self.size(512, 14336), self.size(16, 256) * 32
        block_bytes = 18 if kind == "q4" else 34
        return f"{kind} {self.size(fewest_rows, most_rows)} {n} {k}", n * k // 32 * block_bytes

    def decode(self, kind: str) -> str:
        case, weight_bytes = self.blocks(kind, 1, 8)
        from_memory = self.random() < 0.6
        return f"{case} {math.ceil(STREAM_BYTES / weight_bytes)}" if from_memory else case

    def bag(self, bits: int, least_bytes: int, most_bytes: int) -> str:
        dim = self.choice([16, 32, 48, 64, 96, 100, 128, 200, 256])
        rows = self.between(least_bytes, most_bytes) // (dim * bits // 8 + 4)
        length = self.between(1, 100)
        return f"bag {bits} {rows} {dim} {self.between(1000, 8000) // length} {length}"

    def stage(self) -> tuple[int, int, int]:
        """A CNN's batch, image size and width at some depth: smaller images have more channels."""
        size = self.choice([7, 8, 10, 13, 14, 17, 19, 20, 28, 35, 38, 40, 56, 75, 80, 112])
        step = self.choice([2, 8, 8, 16, 32])
        channels = math.ceil(self.between(1200, 5000) / size / step) * step
        return self.choice([1, 1, 1, 2, 4]) if size < 30 else 1, size, channels

    def stride(self) -> int:
        return self.choice([1, 1, 1, 2])

    def stem(self) -> str:
        size, channels = self.choice([128, 160, 224, 299]), self.choice([16, 24, 32, 40, 48, 64])
        return f"conv 1 {size} 3 {channels} {self.choice([3, 3, 5, 7])} 2 1"

    def spatial(self) -> str:
        batch, size, channels = self.stage()
        stride = self.stride()
        kernel, outputs = self.choice([3, 3, 3, 3, 5]), channels * self.randint(1, stride)
        return f"conv {batch} {size} {channels} {outputs} {kernel} {stride} 1"

    def pointwise(self) -> str:
        batch, size, channels = self.stage()
        narrow = channels // self.choice([1, 2])
        inputs, outputs = self.sample([narrow, narrow * self.choice([2, 3, 4, 6])], 2)
        return f"conv {batch} {size} {inputs} {outputs} 1 {self.stride()} 1"

    def grouped(self) -> str:
        batch, size, channels = self.stage()
        width = self.choice([2, 4, 4, 8, 8, 12, 16, 16, 24, 48])
        groups = max(2, 2 * channels // width)
        return f"conv {batch} {size} {groups * width} {groups * width} 3 {self.stride()} {groups}"

    def depthwise(self) -> str:
        batch, size, channels = self.stage()
        channels *= self.randint(1, 3)
        kernel = self.choice([3, 3, 3, 5, 5, 7])
        return f"conv {batch} {size} {channels} {channels} {kernel} {self.stride()} {channels}"


def draw(seed: int) -> Suites:
    d = Draw(seed)
    few_and_many_rows = [(1, 2), (2, 8), (4, 32), (16, 128), (64, 256), (128, 512)]
    return {
        "small": [d.gemm(kind, 1, 16, 2048) for kind in ["linear"] * 8 + ["asymmetric"] * 2],
        "batch": [d.gemm(kind, 17, 1024, 3072) for kind in ["linear"] * 10 + ["asymmetric"] * 2],
        "dynamic": [d.gemm("dynamic", *rows, 3072) for rows in few_and_many_rows],
        "stream": [d.stream(kind) for kind in ("linear", "linear", "dynamic", "fp16")],
        "fp16": [d.gemm("fp16", *rows, 2048) for rows in [(1, 1), *few_and_many_rows]],
        "conv": [layer() for layer in [d.stem] * 2 + [d.spatial] * 4 + [d.pointwise] * 5],
        "grouped": [layer() for layer in [d.grouped] * 4 + [d.depthwise] * 6],
        "pack": [f"pack 64 {d.size(128, 3072)} {d.size(128, 3072)}" for _ in range(3)],
        "decode": [d.decode(kind) for kind in ["q4"] * 3 + ["q8"] * 2 + ["q4"] * 6 + ["q8"] * 2],
        "prompt": [d.blocks(kind, 32, 512)[0] for kind in ["q4"] * 8 + ["q8"] * 3],
        "embedding": [
            *(d.bag(bits, 100_000, 800_000) for bits in (32, 8, 4, 2)),
            *(d.bag(bits, 2_000_000, 16_000_000) for bits in (16, 8, 4)),
            *(d.bag(bits, 300_000_000, 1_000_000_000) for bits in (32, 16, 8, 8, 4, 2)),
        ],
    }
