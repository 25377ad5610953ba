"""usage: simulate.py PROBE PLUGIN

Prints the tables of docs/aarch64.md. scripts/simulate-aarch64 builds the arguments and runs this.
"""

import re
import subprocess
import sys

CPU_OF_TARGET = {"NEON_DOT": "neoverse-n1", "NEON_I8MM": "neoverse-v2"}

# docs/aarch64.md says what else the other loops must do, which keeps them below that share.
MAIN_LOOPS = {"int8", "FP32", "BF16"}
LEAST_SHARE = 0.85

ITERATIONS = 200

# The instructions that do a product's own work, with the dot products or FMAs that each is worth.
# A dot product of two whole vectors only makes a correction.
DOT_PRODUCTS = {r"(s|su|us)dot\s.*\]$": 1, r"(s|us)mmla\s": 2}
FMAS = {r"fmla\s.*\]$": 1}


def run(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done


def disassemble(code: str, cpu: str) -> list[str]:
    """The instructions up to the return. Rare paths and constants lie behind it."""
    ret = "0xc0 0x03 0x5f 0xd6"
    command = ["llvm-mc", "--disassemble", "-triple=aarch64", f"-mcpu={cpu}"]
    lines = run(command, code[: code.index(ret)]).stdout.splitlines()
    instructions = [line.split("//")[0].strip() for line in lines]
    return [line for line in instructions if line and not line.startswith(".")]


def innermost_loops(instructions: list[str]) -> list[list[str]]:
    loops = []
    last_end = -1
    for end, instruction in enumerate(instructions):
        if jump := re.fullmatch(r"b\.\w+\s+#-(\d+)", instruction):
            begin = end - int(jump[1]) // 4
            if begin > last_end:
                loops.append(instructions[begin : end + 1])
            last_end = end
    return loops


def work_in(loop: list[str], worth: dict[str, int]) -> int:
    return sum(n for line in loop for pattern, n in worth.items() if re.match(pattern, line))


def work_per_cycle(loop: list[str], worth: dict[str, int], cpu: str) -> float:
    command = ["llvm-mca", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
    cycles = re.findall(r"Total Cycles: +(\d+)", run(command, "\n".join(loop)).stdout)[0]
    return ITERATIONS * work_in(loop, worth) / int(cycles)


def share_of_peak(code: str, cpu: str) -> float:
    """That of the kernel's busiest loop. The peak is a loop of nothing but multiplications."""
    instructions = disassemble(code, cpu)
    has_bytes = work_in(instructions, DOT_PRODUCTS) > 0
    worth = DOT_PRODUCTS if has_bytes else FMAS
    # Of two that tie, the first serves only a block's first tile.
    loop = max(reversed(innermost_loops(instructions)), key=lambda loop: work_in(loop, worth))
    multiply = "sdot v{}.4s, v30.16b, v31.4b[0]" if has_bytes else "fmla v{}.4s, v30.4s, v31.s[0]"
    peak = round(work_per_cycle([multiply.format(i) for i in range(24)], worth, cpu))
    return work_per_cycle(loop, worth, cpu) / peak


def print_table(corner: str, cells: dict[str, dict[str, str]]) -> None:
    columns = list(next(iter(cells.values())))
    print("|", " | ".join([corner, *columns]), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name, row in cells.items():
        print("|", " | ".join([name, *row.values()]), "|")
    print()


def simulate_loops(probe: str) -> list[str]:
    """Returns the main loops that are too slow."""
    cells: dict[str, dict[str, str]] = {}
    too_slow = []
    for line in run(["qemu-aarch64", probe, "kernels"]).stdout.splitlines():
        name, target, tile, code = line.split("\t")
        cpu = CPU_OF_TARGET[target]
        share = share_of_peak(code, cpu)
        cells.setdefault(name, {})[cpu] = f"{share:.0%} ({tile})"
        if name in MAIN_LOOPS and share < LEAST_SHARE:
            too_slow.append(f"{name} on {cpu}")
    print_table("Simulated share of the peak (tile)", cells)
    return too_slow


def count_calls(probe: str, plugin: str) -> None:
    done = run(["qemu-aarch64", "-cpu", "max", "-plugin", plugin, probe, "calls"])
    # The counts in between are those of preparing each call.
    counts = done.stderr.split()[1::2]
    cells: dict[str, dict[str, str]] = {}
    for line, count in zip(done.stdout.splitlines(), counts, strict=True):
        name, target, work = line.split("\t")
        cells.setdefault(name, {})[target] = f"{1000 * int(count) / int(work):.0f}"
    print_table("Instructions for 1,000 multiplications or numbers", cells)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    probe, plugin = sys.argv[1:]
    too_slow = simulate_loops(probe)
    count_calls(probe, plugin)
    if too_slow:
        sys.exit(f"Below {LEAST_SHARE:.0%} of the peak: {', '.join(too_slow)}")


if __name__ == "__main__":
    main()
