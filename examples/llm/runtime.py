"""Calls the C++ runtime, whose commands main.cc describes."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

WEIGHTS = ("fp32", "fp16", "bf16", "int8", "int8-blocks", "q8_0", "int4-blocks", "q4_0")


@dataclass
class Runtime:
    program: str
    folder: Path

    @contextmanager
    def output(
        self, weights: str, command: str, count: int, tokens: list[int]
    ) -> Iterator[IO[bytes]]:
        """Exits if the runtime fails, which by then has said why."""
        arguments = [self.program, str(self.folder), weights, command, str(count)]
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            process.stdin.write(" ".join(map(str, tokens)).encode())
            process.stdin.close()
            yield process.stdout
        if process.returncode < 0:
            sys.exit(f"the runtime was ended by signal {-process.returncode}")
        if process.returncode > 0:
            sys.exit(process.returncode)

    def generate(self, weights: str, prompt: list[int], count: int) -> Iterator[int]:
        with self.output(weights, "generate", count, prompt) as lines:
            yield from map(int, lines)

    def logits(self, weights: str, tokens: list[int], window: int) -> NDArray[np.float32]:
        """A row for each token."""
        with self.output(weights, "logits", window, tokens) as stream:
            data = stream.read()
        return np.frombuffer(data, np.float32).reshape(len(tokens), -1)

    def time(self, weights: str, prompt: list[int], count: int) -> list[float]:
        with self.output(weights, "time", count, prompt) as stream:
            return list(map(float, stream.read().split()))
