"""Reads and writes lists of cases. shapes.txt describes the format."""

import re
from pathlib import Path

Suites = dict[str, list[str]]  # A suite's name and its cases, such as "linear 1 128 128".

SIZE_NAMES = {
    **dict.fromkeys(("linear", "asymmetric", "dynamic", "fp16", "pack", "q4", "q8"), "M N K"),
    "conv": "BATCH SIZE IN_CHANNELS OUT_CHANNELS KERNEL STRIDE GROUPS",
    "bag": "BITS ROWS DIM BAGS LENGTH",
}
LARGEST = 2**30  # Elements in an operand: every worker holds them all, and counts them in an int.


def largest_operand(sizes: dict[str, int]) -> int:
    if "BITS" in sizes:  # A table is counted in words of eight bytes, so it may have 8 GiB.
        table = sizes["ROWS"] * (sizes["DIM"] * sizes["BITS"] // 64 + 1)
        return max(table, sizes["BAGS"] * sizes["DIM"], sizes["BAGS"] * sizes["LENGTH"])
    if "M" in sizes:
        rows, inputs, outputs = sizes["M"], sizes["K"], sizes["N"]
        weights = inputs * outputs
    else:
        rows = sizes["BATCH"] * sizes["SIZE"] ** 2
        inputs, outputs = sizes["IN_CHANNELS"], sizes["OUT_CHANNELS"]
        weights = inputs * outputs * sizes["KERNEL"] ** 2 // sizes["GROUPS"]
    return max(rows * inputs, rows * outputs, weights * sizes.get("COPIES", 1))


def parse_case(line: str) -> str:
    """Returns the case in its plain spelling, or raises ValueError."""
    kind, *words = line.lower().split()
    if kind not in SIZE_NAMES:
        raise ValueError(f"{kind!r} is neither a [suite] nor one of {', '.join(SIZE_NAMES)}")
    required = SIZE_NAMES[kind].split()
    names = required if kind == "bag" else [*required, "COPIES"]
    if not len(required) <= len(words) <= len(names):
        usage = " ".join(names).replace("COPIES", "[COPIES]")
        raise ValueError(f"{kind} takes {usage}, not {len(words)} values")
    sizes = {}
    for name, word in zip(names, words, strict=False):
        if not (word.isdecimal() and 1 <= int(word) <= LARGEST):
            raise ValueError(f"{name} is {word!r}, not a whole number from 1 to {LARGEST}")
        sizes[name] = int(word)
    for name in ("IN_CHANNELS", "OUT_CHANNELS"):
        if name in sizes and sizes[name] % sizes["GROUPS"]:
            raise ValueError(f"{name} {sizes[name]} is not a multiple of GROUPS {sizes['GROUPS']}")
    if sizes.get("BITS", 8) not in (32, 16, 8, 4, 2):
        raise ValueError(f"BITS is {sizes['BITS']}, not 32, 16, 8, 4 or 2")
    if kind in ("q4", "q8") and sizes["K"] % 32:
        raise ValueError(f"K {sizes['K']} is not a multiple of the block size, 32")
    if (elements := largest_operand(sizes)) > LARGEST:
        raise ValueError(f"an operand has {elements} elements, past the limit of {LARGEST}")
    return " ".join([kind, *map(str, sizes.values())])


def parse(text: str) -> Suites:
    """Cases above the first heading form the suite "cases"."""
    suites: Suites = {}
    suite = "cases"
    for number, whole_line in enumerate(text.splitlines(), 1):
        line = whole_line.partition("#")[0].strip()
        try:
            if heading := re.fullmatch(r"\[\s*([^][]+?)\s*\]", line):
                suite = heading[1].lower()
                if suite == "all":
                    raise ValueError("'all' names the overall mean; rename the suite")
            elif line:
                suites.setdefault(suite, []).append(parse_case(line))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    if not suites:
        raise ValueError("has no cases")
    return suites


def read(path: Path) -> Suites:
    # Bytes that aren't UTF-8 do no harm in a comment, and parse() refuses them in a case.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(f"{path} is UTF-16 or binary; save it as UTF-8")
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{path} {error}") from None


def to_text(suites: Suites) -> str:
    return "\n\n".join("\n".join([f"[{suite}]", *cases]) for suite, cases in suites.items())
