"""What runs in a contender's own process."""

import statistics
import time
from itertools import product

import torch
from networks import NETWORKS, Network

ENGINES = ("fbgemm", "x86", "onednn")
SETTINGS = list(product((1, 8), (1, 2)))  # Batch size and threads.
SECONDS_PER_SETTING = 0.1

# The operators that do the work that our layers do.
LAYER_OPERATORS = ("briskgemm::", "quantized::", "aten::linear", "aten::conv", "aten::relu")
LAYER_OPERATORS_EXACTLY = ("aten::add_", "aten::gelu")

networks: dict[str, Network] = {}


def start(contender: str, operators: str) -> None:
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    if contender in ENGINES:
        torch.backends.quantized.engine = contender
    if contender == "briskgemm":
        torch.ops.load_library(operators)
    networks.update({name: make(contender) for name, make in NETWORKS.items()})


def target() -> str:
    return str(torch.ops.briskgemm.target())


@torch.inference_mode()
def outputs(name: str) -> list[list[float]]:
    network = networks[name]
    return [network.run(sample)[0].tolist() for sample in network.samples]


@torch.inference_mode()
def latencies(name: str) -> list[float]:
    """For each setting, the median in milliseconds of some runs after one to warm up."""
    network, medians = networks[name], []
    for batch_size, threads in SETTINGS:
        torch.set_num_threads(threads)
        batch = network.timed_batch[:batch_size]
        network.run(batch)
        seconds: list[float] = []
        while sum(seconds) < SECONDS_PER_SETTING:
            before = time.perf_counter()
            network.run(batch)
            seconds.append(time.perf_counter() - before)
        medians.append(1000 * statistics.median(seconds))
    return medians


@torch.inference_mode()
def share_in_layers(name: str) -> float:
    """At batch 1 on one thread, by PyTorch's profiler."""
    network = networks[name]
    torch.set_num_threads(1)
    batch = network.timed_batch[:1]
    network.run(batch)
    with torch.autograd.profiler.profile() as profile:
        for _ in range(3):
            with torch.profiler.record_function("network"):
                network.run(batch)
    return statistics.median(
        sum(
            event.cpu_time_total
            for event in run.cpu_children
            if event.name.startswith(LAYER_OPERATORS) or event.name in LAYER_OPERATORS_EXACTLY
        )
        / run.cpu_time_total
        for run in profile.function_events
        if run.name == "network"
    )
