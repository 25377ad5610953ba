"""Turns times into ratios and tables. A ratio is a peer's time over ours, so above 1 is a win."""

from dataclasses import dataclass
from statistics import geometric_mean

OURS = "briskgemm"
PEERS = {
    "fbgemm": "FBGEMM",
    "onednn": "oneDNN",
    "xnnpack": "XNNPACK",
    "ggml": "ggml",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}
RIVALS = {**PEERS, "best": "best peer"}  # The best peer is chosen shape by shape.


# Each family of cases has its own peers, and its own table.
FAMILY_PEERS = {
    "products": ("fbgemm", "onednn", "xnnpack"),
    "blocks": ("ggml", "onnxruntime", "openvino"),
    "bags": ("fbgemm",),
}


def family_of(case: str) -> str:
    return {"q4": "blocks", "q8": "blocks", "bag": "bags"}.get(case.split()[0], "products")


@dataclass
class Row:
    suite: str
    case: str
    ns: dict[str, float]  # By library, without those that skipped the case.
    answers: dict[str, str]

    def is_wrong(self, library: str) -> bool:
        return self.answers.get(library, "").startswith("wrong")

    def ratios(self) -> dict[str, float]:
        if OURS not in self.ns:
            return {}
        ratios = {peer: self.ns[peer] / self.ns[OURS] for peer in PEERS if peer in self.ns}
        return {**ratios, "best": min(ratios.values())} if ratios else {}


@dataclass
class Summary:
    cases: int
    means: dict[str, float]  # By rival, over the cases that both sides ran.
    worst: tuple[float, str] | None  # The lowest ratio to the best peer, and its case.


def summarize(rows: list[Row]) -> Summary:
    ratios = [(row.ratios(), row.case) for row in rows]
    means = {
        rival: geometric_mean(values)
        for rival in RIVALS
        if (values := [ratio[rival] for ratio, _ in ratios if rival in ratio])
    }
    worst = min(((ratio["best"], case) for ratio, case in ratios if ratio), default=None)
    return Summary(len(rows), means, worst)


def by_family(rows: list[Row]) -> dict[str, list[Row]]:
    families = dict.fromkeys(family_of(row.case) for row in rows)
    return {family: [row for row in rows if family_of(row.case) == family] for family in families}


def without_packing(rows: list[Row]) -> list[Row]:
    """The rows of the overall mean: a program packs its weights only once."""
    return [row for row in rows if row.suite != "pack"] or rows


def summarize_suites(rows: list[Row]) -> dict[str, Summary]:
    suites = dict.fromkeys(row.suite for row in rows)
    summaries = {suite: summarize([row for row in rows if row.suite == suite]) for suite in suites}
    if len(summaries) > 1:
        summaries["all"] = summarize(without_packing(rows))
    return summaries


def rivals_in(summaries: dict[str, Summary]) -> list[str]:
    return [rival for rival in RIVALS if any(rival in s.means for s in summaries.values())]


def notes(rows: list[Row]) -> list[str]:
    """What the means don't show."""
    lines = []
    counted = without_packing(rows)
    if len(counted) < len(rows):
        lines.append('Weight packing is not part of "all".')
    for library, name in {OURS: "BriskGEMM", **PEERS}.items():
        if wrong := sum(row.is_wrong(library) for row in counted):
            lines.append(f"{name} is wrong on {wrong} of {len(counted)} shapes.")
        if skipped := sum(library in row.answers and library not in row.ns for row in counted):
            lines.append(f"{name} did not run {skipped} of {len(counted)} shapes.")
    return lines


def heading_line(libraries: list[str]) -> str:
    return f"{'microseconds':32}" + "".join(f"{name:>11} " for name in libraries) + " vs best"


def row_line(row: Row, libraries: list[str]) -> str:
    line = f"{row.case:32}"
    for library in libraries:
        time = f"{row.ns[library] / 1e3:.2f}" if library in row.ns else "-"
        line += f"{time:>11}{'*' if row.is_wrong(library) else ' '}"
    if ratios := row.ratios():
        line += f"{ratios['best']:8.2f}"
    return line if row.answers[OURS].startswith("ok") else f"{line}  {row.answers[OURS]}"


def table(summaries: dict[str, Summary], markdown: bool) -> str:
    rivals = rivals_in(summaries)
    cells = [["Suite", "Shapes", *(f"vs {RIVALS[rival]}" for rival in rivals), "Worst shape"]]
    for suite, summary in summaries.items():
        means = [f"{summary.means[r]:.2f}" if r in summary.means else "-" for r in rivals]
        worst = "{:.2f} ({})".format(*summary.worst) if summary.worst else "-"
        cells.append([suite, str(summary.cases), *means, worst])
    if markdown:
        cells.insert(1, ["---", *["---:"] * (1 + len(rivals)), "---"])
        return "\n".join(f"| {' | '.join(line)} |" for line in cells)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
