"""A whole run as a Markdown table and a plot, for docs/performance.md."""

import math
from html import escape
from pathlib import Path

from bench.results import Comparison, Result, number

WIDTH, LINE, LEFT, RIGHT = 900, 22, 400, 750
# The plot has a ground of its own, since a page's theme need not be the system's.
STYLE = """
text { font: 13px sans-serif; fill: #1f2328 } .title { font-weight: bold } .faint { fill: #59636e }
.ground { fill: #ffffff } .grid { stroke: #d1d9e0 } .mark { stroke: #1f2328; stroke-width: 2 }
.bar { fill: #3b82d6 } .missed { fill: #d9730d }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .faint { fill: #9198a1 } .ground { fill: #0d1117 }
  .grid { stroke: #3d444d } .mark { stroke: #e6edf3 }
}
"""


def comparisons(result: Result) -> list[Comparison]:
    """Every figure of every pair, and the targets that have no pair."""
    targets = {(each.figure, each.ours, each.beside): each for each in result.verdicts()}
    keys = [(figure, *pair) for pair in result.pairs() for figure in result.figure_names()]
    found = [targets.pop(key, result.compare(*key)) for key in keys]
    return [each for each in found if each.target or each.value is not None] + list(targets.values())


def table(results: list[Result], machine: str) -> str:
    def cell(result: Result, contender: str | None, figure: str) -> str:
        if contender is None:
            return ""
        value = result.value(contender, figure)
        return f"{contender}: {'no figure' if value is None else number(value)}"

    lines = [f"`./x bench` on {machine}.", "", "| Measure | Ours | Beside | Ratio | Target |", "|---|---|---|---|---|"]
    for result in results:
        lines.append(f"| **{result.row.title}** | | | | |")
        for each in comparisons(result):
            sides = [cell(result, contender, each.figure) for contender in (each.ours, each.beside)]
            target = ": ".join(filter(None, [each.goal(), each.verdict()]))
            lines.append(f"| {' | '.join([each.figure, *sides, each.outcome() if each.beside else '', target])} |")
    failed = dict.fromkeys(name for result in results for name in result.failures)
    return (
        "\n".join(lines) + "\n" + (f"\nThese did not run, or lost a message: {', '.join(failed)}.\n" if failed else "")
    )


def advantage(comparison: Comparison, ratio: float) -> float:
    """In doublings, and positive when we are ahead of the other. A figure with no other is set against its limit."""
    assert comparison.target
    return math.log2(ratio if comparison.beside else ratio / comparison.target.bound) * (
        1 if comparison.target.relation == "≥" else -1
    )


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{top}" y2="{bottom}" class="{style}"/>'


def plot(results: list[Result]) -> str:
    """A bar for each target, but for those of zero."""
    groups = {
        result.row.title: [each for each in result.verdicts() if each.target and each.target.bound]
        for result in results
    }
    ends = [
        advantage(each, ratio)
        for group in groups.values()
        for each in group
        for ratio in (each.value, each.target and each.target.bound)
        if ratio and ratio > 0
    ]
    low, high = math.floor(min([-1, *ends])), math.ceil(max([1, *ends]))

    def x_of(doublings: float) -> float:
        return LEFT + (RIGHT - LEFT) * (doublings - low) / (high - low)

    steps = range(low - low % -(stride := 1 + (high - low) // 9), high + 1, stride)
    parts = [text(16, 24, "Times better than the other or the limit, on a log scale. The tick is the target.", "faint")]
    parts += [
        text(x_of(step), 48, f"{2**step}×" if step >= 0 else f"1/{2**-step}", "faint", "middle") for step in steps
    ]
    parts.append(text(RIGHT + 24, 48, "Ours / theirs", "faint"))
    y = 44
    for title, group in groups.items():
        if group:
            y += LINE + 8
            parts.append(text(16, y, title, "title"))
        for each in group:
            assert each.target
            y += LINE
            parts += [upright(x_of(step), y - 15, y + 7, "grid") for step in steps]
            label = f" / {each.beside}, {each.figure}" if each.beside else f", {each.figure} {each.goal()}"
            parts.append(text(LEFT - 12, y, each.ours + label, anchor="end"))
            parts.append(text(RIGHT + 24, y, f"{each.outcome()} {each.verdict()}"))
            if each.value and each.value > 0:
                start, stop = sorted([x_of(0), x_of(advantage(each, each.value))])
                box = f'x="{start:.1f}" y="{y - 11}" width="{max(stop - start, 1):.1f}" height="14"'
                parts.append(f'<rect {box} class="bar {each.verdict()}"/>')
            parts.append(upright(x_of(advantage(each, each.target.bound)), y - 14, y + 6, "mark"))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 20}" viewBox="0 0 {WIDTH} {y + 20}">'
    ground = '<rect width="100%" height="100%" rx="6" class="ground"/>'
    return "\n".join([head, f"<style>{STYLE}</style>", ground, *parts, "</svg>\n"])


def write_report(results: list[Result], machine: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "performance.md").write_text(table(results, machine), encoding="utf-8")
    (folder / "performance.svg").write_text(plot(results), encoding="utf-8")
