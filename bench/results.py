"""A row's results: their ratios, their verdicts, and how they are printed."""

from dataclasses import dataclass

from bench.row import Figures, Row, Target


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.{1 if value >= 10 else 3 if 0 < value < 0.1 else 2}f}"


@dataclass(frozen=True)
class Comparison:
    figure: str
    ours: str
    beside: str | None
    value: float | None  # the ratio, or with no `beside` the figure itself; None if a contender did not run
    target: Target | None

    def unit(self) -> str:
        return "×" if self.beside else ""

    def outcome(self) -> str:
        return "not measured" if self.value is None else f"{number(self.value)}{self.unit()}"

    def goal(self) -> str:
        return f"{self.target.relation} {self.target.bound:g}{self.unit()}" if self.target else ""

    def verdict(self) -> str:
        if not self.target or self.value is None:
            return ""
        return "met" if self.target.is_met_by(self.value) else "missed"


@dataclass(frozen=True)
class Result:
    row: Row
    medians: dict[str, Figures]  # by contender
    failures: dict[str, str]  # why a contender has no figures

    def figure_names(self) -> list[str]:
        return list(dict.fromkeys(name for figures in self.medians.values() for name in figures))

    def value(self, contender: str, figure: str) -> float | None:
        return self.medians.get(contender, {}).get(figure)

    def compare(self, figure: str, ours: str, beside: str | None, target: Target | None = None) -> Comparison:
        value, other = self.value(ours, figure), self.value(beside, figure) if beside else 1
        return Comparison(figure, ours, beside, value / other if value is not None and other else None, target)

    def pairs(self) -> list[tuple[str, str]]:
        """Those that the row names, and the first contender with each of the rest."""
        named = [(target.ours, target.beside) for target in self.row.targets if target.beside]
        named += self.row.other_pairs
        first, *others = self.row.contenders
        rest = [(first, other) for other in others if not any(other in each for each in named)]
        return list(dict.fromkeys(named + rest))

    def verdicts(self) -> list[Comparison]:
        return [self.compare(each.figure, each.ours, each.beside, each) for each in self.row.targets]


def print_result(result: Result) -> None:
    names = result.figure_names()
    lines = [("", names, "")]
    for contender, figures in result.medians.items():
        lines.append((contender, [number(figures[name]) if name in figures else "" for name in names], ""))
    for ours, beside in result.pairs():
        ratios = [result.compare(name, ours, beside).value for name in names]
        notes = [
            f"{each.figure} {each.goal()}: {each.verdict() or each.outcome()}"
            for each in result.verdicts()
            if (each.ours, each.beside) == (ours, beside)
        ]
        lines.append((f"{ours} / {beside}", ["" if r is None else f"{number(r)}x" for r in ratios], "; ".join(notes)))
    width = max(len(label) for label, _, _ in lines)
    for label, cells, note in lines:
        columns = (f"{cell:>{max(len(name) + 1, 12)}}" for cell, name in zip(cells, names, strict=True))
        print(f"  {label:<{width}}  {' '.join(columns)}   {note}".rstrip())
    for each in result.verdicts():
        if not each.beside:
            print(f"  {each.ours}, {each.figure}: {each.outcome()}, to be {each.goal()}: {each.verdict()}")
    for contender, why in result.failures.items():
        print(f"  {contender} did not run, or lost a message:", *why.splitlines()[-12:], sep="\n    ")
