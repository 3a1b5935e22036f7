"""The report's figures, as SVG."""

from __future__ import annotations

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from curves import SIZE, Curves, Measure, spread
from survey import Result

STAGES = ("read", "fill", "factor", "features", "solve", "write")
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARKERS = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"))
MOST_DOTS = 2000

matplotlib.rcdefaults()
matplotlib.rcParams.update({
    "font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "axes.grid": True,
    "axes.axisbelow": True, "grid.color": "#e8e8e8", "svg.hashsalt": "patchkern"})


def style_of(index: int) -> tuple[str, str, str]:
    """The colour of a series, its marker, and the character that looks like it."""
    return (COLOURS[index % len(COLOURS)], *MARKERS[index % len(MARKERS)])


def _literal(text: str, longest: int) -> str:
    """Shortened in the middle, and kept from being read as a formula."""
    if len(text) > longest:
        text = f"{text[:longest // 2]}…{text[-(longest // 2):]}"
    return text.encode(errors="replace").decode().replace("$", r"\$")


def _axes(width: float = 5.2, height: float = 3.3) -> Any:
    return Figure(figsize=(width, height), constrained_layout=True).subplots()


def _svg(axes: Any) -> bytes:
    drawing = io.BytesIO()
    axes.figure.savefig(drawing, format="svg", metadata={"Date": None})
    return drawing.getvalue()


def _spans_decades(values: list[float], ratio: float) -> bool:
    return min(values) > 0 and max(values) >= ratio * min(values)


def _label_x(axes: Any, curves: Curves) -> None:
    places = list(curves.positions.values())
    if curves.numeric and _spans_decades(places, 4):
        axes.set_xscale("log")
        axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    if not curves.numeric:
        axes.set_xlim(-0.5, len(places) - 0.5)
    step = 1 + (len(places) - 1) // 9 if curves.numeric else 1
    labels = [_literal(value, 24) for value in curves.positions][::step]
    axes.set_xticks(places[::step])
    axes.set_xticklabels(labels, **({"rotation": 30, "ha": "right"}
                                    if sum(map(len, labels)) > 45 else {}))
    axes.set_xlabel("training inputs, n" if curves.axis == SIZE else curves.axis)


def curve_chart(curves: Curves, measure: Measure, unit: str) -> bytes | None:
    """None if no result has the measure."""
    axes, heights = _axes(), []
    for index, by_value in enumerate(curves.series.values()):
        colour, marker, _ = style_of(index)
        points = [(curves.positions[value], *found) for value, repeats in by_value.items()
                  if (found := spread(repeats, measure))]
        axes.plot([x for x, _, _ in points], [y for _, y, _ in points], color=colour,
                  marker=marker, markersize=4.5, linestyle="-" if curves.numeric else "none")
        for x, y, deviation in points:
            heights.append(y)
            if deviation is not None:
                axes.errorbar(x, y, deviation, color=colour, capsize=3, linewidth=1)
    if not heights:
        return None
    _label_x(axes, curves)
    if unit.endswith("%"):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -0.5), min(high, 100.5))
    elif _spans_decades(heights, 30):
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter(NullFormatter())
    elif max(heights) > 0:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.set_ylabel(unit)
    return _svg(axes)


def stage_chart(bars: dict[str, list[Result]]) -> bytes:
    """Shares, since the totals of a sweep over sizes differ too much for one scale."""
    axes = _axes(10.6, 0.9 + 0.26 * len(bars))
    for row, repeats in enumerate(bars.values()):
        seconds = [sum(result.timing.get(stage, 0) for result in repeats) / len(repeats)
                   for stage in STAGES]
        shares = [100 * part / (sum(seconds) or 1) for part in seconds]
        drawn = axes.barh(row, shares, left=[sum(shares[:i]) for i in range(len(shares))],
                          color=COLOURS[:len(STAGES)], height=0.72)
        axes.text(101, row, f"{sum(seconds):,.2f} s", va="center")
    axes.set_yticks(range(len(bars)))
    axes.set_yticklabels([_literal(name, 64) for name in bars])
    axes.set(xlim=(0, 100), ylim=(len(bars) - 0.5, -0.5), xlabel="share of the time, %")
    axes.grid(False)
    axes.legend(drawn, STAGES, ncol=len(STAGES), frameon=False, loc="lower left",
                bbox_to_anchor=(0, 1), borderaxespad=0)
    return _svg(axes)


def scatter_chart(result: Result) -> bytes:
    """Predictions against targets, with a colour for each target column."""
    axes = _axes()
    step = 1 + result.labels.size // MOST_DOTS
    axes.set_prop_cycle(color=COLOURS)
    axes.plot(result.labels[::step], result.predictions[::step], ".", alpha=0.6)
    ends = [result.labels.min(), result.labels.max()]
    axes.plot(ends, ends, color="#999999", linewidth=1, zorder=1)
    axes.set(xlabel="target", ylabel="prediction")
    return _svg(axes)
