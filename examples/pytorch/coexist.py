"""Checks that BriskGEMM and PyTorch, with its own FBGEMM and cpuinfo, leave each other alone.

Whichever is loaded first, each must detect and compute what it does in a process of its own.
"""

import ctypes
import subprocess
import sys


def torch_findings() -> str:
    import torch

    torch.backends.quantized.engine = "fbgemm"
    torch.manual_seed(1)
    model = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(torch.nn.Linear(64, 4)))
    result = model(torch.randn(2, 64)).tolist()
    return (
        f"{torch.backends.cpu.get_cpu_capability()} {dict(torch.cpu.get_capabilities())} {result}"
    )


def report(probe: str, order: list[str]) -> None:
    """Loads both before asking either, and lets our symbols stand in for PyTorch's if they can."""
    for name in order:
        if name == "torch":
            sys.setdlopenflags(sys.getdlopenflags() | ctypes.RTLD_GLOBAL)
            __import__("torch")
        else:
            findings = ctypes.CDLL(probe, ctypes.RTLD_GLOBAL).briskgemm_findings
            findings.restype = ctypes.c_char_p
    for name in order:
        print(name, torch_findings() if name == "torch" else findings().decode())


def check(probe: str) -> None:
    def lines(*order: str) -> set[str]:
        command = [sys.executable, __file__, probe, *order]
        return set(subprocess.check_output(command, text=True).splitlines())

    alone = lines("torch") | lines("briskgemm")
    for order in (("torch", "briskgemm"), ("briskgemm", "torch")):
        if (together := lines(*order)) != alone:
            sys.exit(f"Loading {' then '.join(order)} changed findings: {together ^ alone}")
    print("BriskGEMM and PyTorch detect and compute the same together as apart.", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        report(sys.argv[1], sys.argv[2:])
    else:
        check(sys.argv[1])
