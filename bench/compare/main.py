"""Times BriskGEMM beside its peers, on the same data and cores: FBGEMM, oneDNN and XNNPACK; ggml,
ONNX Runtime and OpenVINO for weights in blocks; FBGEMM for embedding bags.

Each library runs in its own process, in turns, with its weights packed beforehand. A turn gives
the median over about 3 ms of calls, and a case's time is the lower quartile of its turns. Ratios
are a peer's time over ours, so above 1 is a win. 400 outputs of each product, and all of a bag
case, are checked against exact arithmetic; a * marks a wrong result, whose time still counts. The
exit status is 1 if BriskGEMM is wrong on a case or fails to run it.

Nothing is installed: the workers are built in build/compare against the peers that you name, and
the others are skipped. FBGEMM and XNNPACK are packaged only inside PyTorch, whose newest build has
no XNNPACK. FBGEMM's headers also need asmjit's (Debian: libasmjit-dev). From conda-forge:

  micromamba create -p ~/peers/new -c conda-forge 'pytorch=2.14.1=cpu_mkl*' 'onednn=3.13.4=omp*'
  micromamba create -p ~/peers/old -c conda-forge 'pytorch=2.10.0=cpu_mkl*'
  scripts/compare --fbgemm ~/peers/new --onednn ~/peers/new --xnnpack ~/peers/old

pip compiles ggml for this CPU; --avx2 needs a prefix whose ggml was built for AVX2 alone. ONNX
Runtime's newest library is in its Python package, which lacks the headers:

  pip install --no-deps --target ~/peers/ggml llama-cpp-python==0.3.36
  micromamba create -p ~/peers/ort -c conda-forge 'onnxruntime-cpp=1.24.2=*cpu'
  pip install --no-deps --target ~/peers/ort onnxruntime==1.32.0
  pip install --no-deps --target ~/peers/openvino openvino==2026.5.1
  scripts/compare --ggml ~/peers/ggml --onnxruntime ~/peers/ort --openvino ~/peers/openvino
"""

import argparse
import json
import os
import platform
import re
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import chart
import random_shapes
import report
import shapes
import workers
from report import FAMILY_PEERS, OURS, PEERS, Row, family_of


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/compare", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="the suites to run (default: every one)")
    for peer, name in PEERS.items():
        variable = f"{peer.upper()}_PREFIX"
        where = f"where {name} is installed (default: ${variable})"
        add(f"--{peer}", metavar="PREFIX", default=os.environ.get(variable), help=where)
    source = parser.add_mutually_exclusive_group().add_argument
    source("--shapes", type=Path, metavar="FILE", help="cases, as in bench/compare/shapes.txt")
    source("--random", type=int, metavar="SEED", help="draw fresh cases of the same kinds")
    source("--load", type=Path, metavar="FILE", help="time nothing; report on a file from --json")
    add("--list", action="store_true", help="print the cases as a shapes file, and run nothing")
    add("--threads", type=int, default=1, metavar="N", help="threads, one a core (default: 1)")
    add("--rounds", type=int, default=7, metavar="N", help="turns for each case (default: 7)")
    add("--avx2", action="store_true", help="hold everyone to AVX2; those that can't be sit out")
    add("--seven-bit", action="store_true", help="activations in 0..127, as reduce_range gives")
    add("--json", type=Path, metavar="FILE", help="write every figure to this file")
    add("--cpu", metavar="NAME", help="what to call the CPU (default: its own name)")
    add("--markdown", action="store_true", help="print the summary as a Markdown table")
    add(
        "--chart",
        type=Path,
        nargs="?",
        const=workers.HERE.parents[1] / "docs/comparison.svg",
        metavar="FILE.svg",
        help="draw the first summary (default: docs/comparison.svg)",
    )
    options = parser.parse_args()

    if not 1 <= options.threads <= (cores := len(os.sched_getaffinity(0))):
        parser.error(f"--threads is {options.threads}, not from 1 to the {cores} available cores")
    if options.rounds < 1:
        parser.error(f"--rounds is {options.rounds}, not 1 or more")
    if options.load and (options.suites or options.list or options.cpu):
        parser.error("--load takes no suites, --list or --cpu")
    if options.chart and options.chart.suffix != ".svg":
        parser.error(f"--chart is {options.chart}, which does not end in .svg")
    for path in (options.json, options.chart):
        if path and (path.is_dir() or not path.parent.is_dir()):
            parser.error(f"{path} is not a file in an existing folder")
    return options


def choose_cases(options: argparse.Namespace) -> shapes.Suites:
    if options.random is None:
        suites = shapes.read(options.shapes or workers.HERE / "shapes.txt")
    else:
        suites = random_shapes.draw(options.random)
    for name in options.suites:
        if name.lower() not in suites:
            raise ValueError(f"there is no suite {name!r}, only {', '.join(suites)}")
    return {name.lower(): suites[name.lower()] for name in options.suites} or suites


def choose_peers(options: argparse.Namespace, suites: shapes.Suites) -> dict[str, Path]:
    families = {family_of(case) for cases in suites.values() for case in cases}
    prefixes = {}
    for peer, name in PEERS.items():
        if not any(peer in FAMILY_PEERS[family] for family in families):
            continue
        if not (prefix := getattr(options, peer)):
            print(f"Skipping {name}: neither --{peer} nor {peer.upper()}_PREFIX is set.")
        elif peer in ("xnnpack", "onnxruntime") and options.avx2:
            print(f"Skipping {name}: it can't be held to AVX2.")
        else:
            prefixes[peer] = Path(prefix).expanduser().resolve()
    return prefixes


def describe(options: argparse.Namespace) -> str:
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    words = [options.cpu or (cpu[1].strip() if cpu else platform.machine())]
    words += [f"{options.threads} thread{'s' * (options.threads > 1)}"]
    words += ["held to AVX2"] * options.avx2 + ["7-bit activations"] * options.seven_bit
    words += [f"random shapes (seed {options.random})"] * (options.random is not None)
    return ", ".join(words)


def measure(options: argparse.Namespace) -> list[Row]:
    suites = choose_cases(options)
    prefixes = choose_peers(options, suites)
    print(f"Building in {workers.BUILD}", flush=True)
    workers.build(prefixes)
    headed: list[str] = []
    rows = []
    team = workers.Team(list(prefixes), options.threads, options.avx2, options.seven_bit)
    with closing(team):
        for suite, cases in suites.items():
            for case in cases:
                peers = FAMILY_PEERS[family_of(case)]
                libraries = [OURS, *(peer for peer in peers if peer in prefixes)]
                if libraries != headed:
                    print(report.heading_line(libraries))
                    headed = libraries
                rows.append(Row(suite, case, *team.measure(case, options.rounds)))
                print(report.row_line(rows[-1], libraries), flush=True)
    print()
    return rows


def load(path: Path) -> tuple[str, list[Row]]:
    try:
        saved = json.loads(path.read_bytes())
        return saved["setting"], [Row(**row) for row in saved["rows"]]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} was not written by --json ({error})") from None


def main() -> int:
    options = parse_options()
    if options.list:
        print(shapes.to_text(choose_cases(options)))
        return 0
    setting, rows = load(options.load) if options.load else (describe(options), measure(options))
    families = report.by_family(rows)
    summaries = {family: report.summarize_suites(members) for family, members in families.items()}
    print(f"BriskGEMM's speed over each peer, as geometric means. {setting}.")
    for family, members in families.items():
        print("", report.table(summaries[family], options.markdown), sep="\n")
        if notes := report.notes(members):
            print("", *notes, sep="\n")
    if options.json:
        figures = {"setting": setting, "rows": rows, "summaries": summaries}
        options.json.write_text(json.dumps(figures, indent=1, default=asdict) + "\n")
    if options.chart:
        first = next(iter(families))
        if not report.rivals_in(summaries[first]):
            raise ValueError("no peer ran, so there is no chart to draw")
        drawing = chart.draw(summaries[first], setting, report.notes(families[first]))
        options.chart.write_text(drawing, encoding="utf-8")
    return 0 if all(row.answers[OURS].startswith("ok") for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError) as error:
        print(f"scripts/compare: {error}", file=sys.stderr)
        sys.exit(2)
