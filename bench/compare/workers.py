"""Builds the worker programs, and times them in turns."""

import os
import signal
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from report import FAMILY_PEERS, OURS, PEERS, family_of
from shapes import SIZE_NAMES

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build/compare"
TORCH_INCLUDE = "lib/python3*/site-packages/torch/include"
# Where a header that shows the peer to be there lies under its prefix.
HEADERS = {
    "fbgemm": (TORCH_INCLUDE, "fbgemm/Fbgemm.h"),
    "onednn": ("include", "oneapi/dnnl/dnnl.hpp"),
    "xnnpack": (TORCH_INCLUDE, "xnnpack.h"),
    "ggml": ("include", "ggml-cpu.h"),
    "onnxruntime": ("include/onnxruntime/core/session", "onnxruntime_cxx_api.h"),
    "openvino": ("openvino/include", "openvino/runtime/core.hpp"),
}
# Python packages have these libraries only under names with a version.
LIBRARIES = {
    "onnxruntime": "onnxruntime/capi/libonnxruntime.so.*",
    "openvino": "openvino/libs/libopenvino.so.*",
}


def find(peer: str, prefix: Path, pattern: str) -> Path:
    if found := sorted(prefix.glob(pattern)):
        return found[0]
    raise ValueError(f"no {PEERS[peer]} in {prefix}: {pattern} is missing")


def build(prefixes: dict[str, Path]) -> None:
    configure = ["cmake", f"-S{HERE}", f"-B{BUILD}", "-DCMAKE_BUILD_TYPE=Release"]
    configure += [f"-U{peer}_PREFIX" for peer in PEERS]  # CMake remembers those of the last run.
    for peer, prefix in prefixes.items():
        folder, header = HEADERS[peer]
        include = find(peer, prefix, f"{folder}/{header}").parents[header.count("/")]
        configure += [f"-D{peer}_PREFIX={prefix}", f"-D{peer}_INCLUDE={include}"]
        if peer in LIBRARIES:
            configure += [f"-D{peer}_LIBRARY={find(peer, prefix, LIBRARIES[peer])}"]
    jobs = len(os.sched_getaffinity(0))
    for command in (configure, ["cmake", "--build", str(BUILD), f"-j{jobs}"]):
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            raise ValueError(f"the workers did not build in {BUILD}:\n{done.stdout[-4000:]}")


@dataclass
class Worker:
    """A library's process, kept stopped between turns so that its idle threads don't spin."""

    library: str
    environment: dict[str, str]
    cores: list[int]
    kinds: Collection[str]  # Of the cases that it takes.
    program: str
    process: subprocess.Popen[str] | None = None

    def ask(self, line: str) -> str:
        if self.process is None:
            self.process = subprocess.Popen(
                [BUILD / f"{self.program}_worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=self.environment,
                preexec_fn=lambda: os.sched_setaffinity(0, self.cores),
            )
        assert self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(line, file=self.process.stdin, flush=True)
        if answer := self.process.stdout.readline().strip():
            self.process.send_signal(signal.SIGSTOP)
            return answer
        self.close()
        return "skip crashed"

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None


class Team:
    """A worker for BriskGEMM and for each peer, all on the same cores."""

    def __init__(self, peers: list[str], threads: int, avx2: bool, seven_bit: bool) -> None:
        environment = dict(os.environ, OMP_NUM_THREADS=str(threads), OMP_PROC_BIND="true")
        if avx2:
            switches = ("FBGEMM_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA", "OV_CPU_MAX_ISA")
            environment.update(dict.fromkeys(switches, "AVX2"))
        cores = sorted(os.sched_getaffinity(0))[:threads]
        self.settings = f"{threads} {127 if seven_bit else 255}"
        block_kinds = {kind for kind in SIZE_NAMES if family_of(kind) == "blocks"}
        self.workers = [
            Worker(OURS, environment, cores, SIZE_NAMES.keys() - block_kinds, OURS),
            Worker(OURS, environment, cores, block_kinds, f"{OURS}_blocks"),
        ]
        for peer in peers:
            kinds = {kind for kind in SIZE_NAMES if peer in FAMILY_PEERS[family_of(kind)]}
            self.workers.append(Worker(peer, environment, cores, kinds, peer))
        if "onednn" in peers:
            float_weights = dict(environment, COMPARE_FLOAT_WEIGHTS="1")
            self.workers.append(Worker("onednn", float_weights, cores, {"fp16"}, "onednn"))

    def measure(self, case: str, rounds: int) -> tuple[dict[str, float], dict[str, str]]:
        """Returns each library's nanoseconds per call, and its verdict (see worker.cc)."""
        workers = [worker for worker in self.workers if case.split()[0] in worker.kinds]
        answers = [worker.ask(f"{self.settings} {case}") for worker in workers]
        samples: list[list[float]] = [[] for _ in workers]
        for _ in range(rounds):
            for i, worker in enumerate(workers):
                if answers[i].startswith("skip"):
                    continue
                if (time := worker.ask("time")).startswith("skip"):
                    answers[i], samples[i] = time, []
                else:
                    samples[i].append(float(time))

        times: dict[str, float] = {}
        verdicts: dict[str, str] = {}
        for worker, answer, sample in zip(workers, answers, samples, strict=True):
            verdicts.setdefault(worker.library, answer)
            if sample:
                # The lower quartile: a neighbour on a shared machine only ever adds time.
                quartile = sorted(sample)[len(sample) // 4]
                if quartile <= times.get(worker.library, quartile):
                    times[worker.library], verdicts[worker.library] = quartile, answer
        return times, verdicts

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
