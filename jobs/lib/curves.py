"""Arranges results into curves: an axis, a series for each other setting, repeats over seeds."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass
from typing import Callable, Optional

from survey import Result, Survey, natural_order

SEEDS = ("run.seed", "data.shuffle")
SIZE = "data.n"
Measure = Callable[[Result], Optional[float]]


@dataclass
class Curves:
    axis: str  # a key
    positions: dict[str, float]  # of each value of the axis
    numeric: bool
    series: dict[str, dict[str, list[Result]]]  # by label, then by value of the axis

    def name_of(self, label: str, value: str) -> str:
        return f"{'n' if self.axis == SIZE else self.axis} = {value}" + (label and f", {label}")


def value_of(result: Result, key: str) -> str:
    """data.n may be `all`, so the size is the one that was counted."""
    if key == SIZE and "n_train" in result.metrics:
        return str(result.metrics["n_train"])
    return result.settings.get(key, "unset")


def _values(results: list[Result], key: str) -> list[str]:
    return sorted({value_of(result, key) for result in results}, key=natural_order)


def _are_numbers(values: list[str]) -> bool:
    return all(natural_order(value)[0] == 0 for value in values)


def _choose_axis(survey: Survey) -> str:
    """The size if it varies; otherwise the first varied key, by preference one with numbers."""
    keys = [key for key in [SIZE, *(survey.swept or survey.varied)]
            if key not in SEEDS and len(_values(survey.results, key)) > 1]
    keys.sort(key=lambda key: not _are_numbers(_values(survey.results, key)))
    return keys[0] if keys else SIZE


def _series_keys(survey: Survey, axis: str) -> list[str]:
    """Leaves out a key that follows from the others, as pool.stride does from pool.window."""
    def groups(keys: list[str]) -> int:
        return len({tuple(value_of(result, key) for key in keys) for result in survey.results})

    chosen: list[str] = []
    known = [] if axis == SIZE else [axis]
    for key in survey.varied:
        if key not in (axis, *SEEDS) and groups([*known, *chosen, key]) > groups(known + chosen):
            chosen.append(key)
    return chosen


def arrange(survey: Survey) -> Curves:
    axis = _choose_axis(survey)
    keys, values = _series_keys(survey, axis), _values(survey.results, axis)
    numeric = _are_numbers(values)
    series: dict[str, dict[str, list[Result]]] = {}
    for result in survey.results:
        label = ", ".join(f"{key} = {value_of(result, key)}" for key in keys)
        by_value = series.setdefault(label, {value: [] for value in values})
        by_value[value_of(result, axis)].append(result)
    positions = {value: float(value) if numeric else place for place, value in enumerate(values)}
    return Curves(axis, positions, numeric, series)


def spread(repeats: list[Result], measure: Measure) -> tuple[float, float | None] | None:
    """The mean and the sample standard deviation. Copies of one job count once."""
    measured = (measure(result) for result in {each.job: each for each in repeats}.values())
    values = [value for value in measured if value is not None and math.isfinite(value)]
    if not values:
        return None
    return statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None
