"""Runs each contender in a process of its own, in turns, and prints one table."""

import argparse
import multiprocessing
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

import contender
import torch
from contender import ENGINES, SETTINGS
from networks import NETWORKS

CONTENDERS = ("float", *ENGINES, "briskgemm")
# OpenMP's threads spin for 0.2 s after their last job, and would take cores from the next turn.
PAUSE_SECONDS = 0.25


@dataclass
class Result:
    error: float = 0
    agreement: float = 0
    rounds: list[list[float]] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)

    def latencies(self) -> list[float]:
        return [statistics.median(times) for times in zip(*self.rounds, strict=True)]

    def time_in_layers(self) -> float:
        return self.latencies()[0] * statistics.median(self.shares)


def answers(network: str, outputs: torch.Tensor) -> torch.Tensor:
    """Each sample's class, or for embeddings the most similar other sample."""
    if network == "MiniLM":
        outputs = (outputs @ outputs.T).fill_diagonal_(-1)
    return outputs.argmax(1)


def measure(pools: dict[str, ProcessPoolExecutor], rounds: int) -> dict[str, dict[str, Result]]:
    results: dict[str, dict[str, Result]] = {network: defaultdict(Result) for network in NETWORKS}
    for network, rows in results.items():
        jobs = {name: pool.submit(contender.outputs, network) for name, pool in pools.items()}
        expected = torch.tensor(jobs.pop("reference").result())
        for name, job in jobs.items():
            got = torch.tensor(job.result())
            rows[name].error = float((got - expected).norm() / expected.norm())
            same = answers(network, got) == answers(network, expected)
            rows[name].agreement = float(same.float().mean())
    print("Timing", file=sys.stderr)
    for _ in range(rounds):
        for network, rows in results.items():
            for name, row in rows.items():
                time.sleep(PAUSE_SECONDS)
                row.rounds.append(pools[name].submit(contender.latencies, network).result())
                row.shares.append(pools[name].submit(contender.share_in_layers, network).result())
    return results


def print_table(results: dict[str, dict[str, Result]]) -> None:
    lines = [["Network", "Contender", *(f"B{b} T{t}" for b, t in SETTINGS)]]
    lines[0] += ["In layers", "Error", "Same answer"]
    for network, rows in results.items():
        for name, row in rows.items():
            times = [f"{milliseconds:.2f}" for milliseconds in row.latencies()]
            inside = f"{row.time_in_layers():.2f} ({statistics.median(row.shares):.0%})"
            lines.append(
                [network, name, *times, inside, f"{row.error:.2%}", f"{row.agreement:.1%}"]
            )
        *theirs, ours = ([*rows[n].latencies(), rows[n].time_in_layers()] for n in CONTENDERS[1:])
        ratios = [f"{min(others) / own:.2f}x" for own, *others in zip(ours, *theirs, strict=True)]
        lines.append([network, "**speed-up**", *ratios, "", ""])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


def accuracy_failures(results: dict[str, dict[str, Result]]) -> list[str]:
    failures = []
    for network, rows in results.items():
        if not rows["float"].error < 1e-4:
            failures.append(f"{network}: the rewritten float model differs from the original")
        closest = min(ENGINES, key=lambda engine: rows[engine].error)
        if not rows["briskgemm"].error <= rows[closest].error:
            failures.append(f"{network}: {closest} is closer to the float model than briskgemm")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(prog="examples/pytorch/run", description=__doc__)
    parser.add_argument("operators", help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, choices=range(1, 16), default=3, metavar="1..15")
    arguments = parser.parse_args()

    print("Loading and quantizing the models", file=sys.stderr)
    spawn = multiprocessing.get_context("spawn")
    pools = {
        name: ProcessPoolExecutor(1, spawn, contender.start, (name, arguments.operators))
        for name in ("reference", *CONTENDERS)
    }
    results = measure(pools, arguments.rounds)
    target = pools["briskgemm"].submit(contender.target).result()
    print(f"PyTorch {torch.__version__}; BriskGEMM on {target}. Milliseconds at batch size B on T")
    print("threads. The speed-up is over the fastest of PyTorch's int8 engines in each column.\n")
    print_table(results)
    if failures := accuracy_failures(results):
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
