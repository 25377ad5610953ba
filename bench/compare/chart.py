"""Draws the means as an SVG: bars on a log scale that rise or fall from the 1x line."""

import math
from html import escape
from textwrap import wrap

from report import RIVALS, Summary, rivals_in

# Mid tones on no background, to be read on light and dark pages alike.
INK = "#767e89"
BLUE, ORANGE, GREEN, GREY = "#3987e5", "#e08a1e", "#1fa588", "#8c959f"
# A chart shows one family of cases, so peers of different families may share a colour.
COLOURS = dict(zip(RIVALS, [BLUE, ORANGE, GREEN, BLUE, ORANGE, GREEN, GREY], strict=True))
WIDTH, LEFT, TOP, BOTTOM = 880, 40, 92, 300


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {style}/>'


def draw(summaries: dict[str, Summary], setting: str, notes: list[str]) -> str:
    # Packing is no part of "all", and its ratios would dwarf the others.
    summaries = {suite: summary for suite, summary in summaries.items() if suite != "pack"}
    rivals = rivals_in(summaries)
    octaves = [math.log2(mean) for summary in summaries.values() for mean in summary.means.values()]
    low, high = min([0, *octaves]) - 0.25, max([1, *octaves])

    def y_of(octave: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (octave - low) / (high - low)

    title = "BriskGEMM's speed over each peer"
    parts = [
        f"<title>{title}</title>",
        text(0, 16, title, style=' font-size="17" font-weight="bold"'),
        text(0, 36, setting),
    ]
    for i, rival in enumerate(rivals):
        parts.append(box(130 * i, 48, 12, 12, f'fill="{COLOURS[rival]}"'))
        parts.append(text(130 * i + 17, 59, f"vs {RIVALS[rival]}"))

    for octave in range(math.ceil(low), math.floor(high) + 1):
        parts.append(text(LEFT - 6, y_of(octave) + 4, f"{2.0**octave:g}x", "end"))
        opacity = 0.25 if octave else 1
        parts.append(box(LEFT, y_of(octave) - 0.5, WIDTH - LEFT, 1, f'opacity="{opacity}"'))

    pitch = (WIDTH - LEFT) / len(summaries)
    bar = min(40, (pitch - 12) / max(1, len(rivals)))
    for column, (suite, summary) in enumerate(summaries.items()):
        middle = LEFT + pitch * (column + 0.5)
        weight = ' font-weight="bold"' if suite == "all" else ""
        parts.append(text(middle, BOTTOM + 20, suite, "middle", weight))
        for rival, mean in summary.means.items():
            x, y = middle + bar * (rivals.index(rival) - len(rivals) / 2), y_of(math.log2(mean))
            fill = f'fill="{COLOURS[rival]}"'
            parts.append(box(x + 1, min(y, y_of(0)), bar - 2, abs(y - y_of(0)), fill))
            # A second decimal keeps a narrow loss from reading as 1.0.
            label, shift = (f"{mean:.1f}", -4) if mean >= 1 else (f"{mean:.2f}".lstrip("0"), 12)
            parts.append(text(x + bar / 2, y + shift, label, "middle", ' font-size="11"'))

    method = "Geometric means, log scale; below 1x is a loss. The best peer is chosen per shape."
    footer = wrap(" ".join([method, *notes]), 130)
    for i, line in enumerate(footer):
        parts.append(text(0, BOTTOM + 46 + 16 * i, line, style=' font-size="12"'))
    height = BOTTOM + 46 + 16 * len(footer)
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH + 16}" height="{height}" '
        f'viewBox="-8 -8 {WIDTH + 16} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="13" fill="{INK}">'
    )
    return "\n".join([start, *parts, "</svg>\n"])
