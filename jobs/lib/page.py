"""report.html: one file that needs no network and no scripts."""

from __future__ import annotations

import base64
from collections import Counter
from html import escape
from typing import Iterable, Sequence

import charts
from curves import Curves, Measure, arrange
from sizing import format_bytes, format_seconds
from survey import INCIDENTAL, Result, Survey, natural_order, text_of

MOST_CLASSES, MOST_MATRICES, MOST_BARS = 30, 4, 60
SHOWN_METRICS = ("n_train", "n_test", "train_accuracy", "test_accuracy", "train_mse", "test_mse",
                 "rank", "lambda", "converged")
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 1040px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.6em; margin-bottom: 0 }
h2 { font-size: 1.15em; margin-top: 2em; border-bottom: 1px solid #ddd }
p, figcaption { color: #555 }
figure { margin: 0; min-width: 0 }
figcaption { font-size: .9em; margin-bottom: .4em }
img { width: 100% }
.pair { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr));
        gap: 1.2em 2em }
.legend span { margin-right: 1.5em; display: inline-block }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: .88em; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: right; overflow-wrap: normal }
.rows td, .rows th, .words td, .words th { border-bottom: 1px solid #e8e8e8 }
.words td, .words th { text-align: left; vertical-align: top }
.words td:last-child { overflow-wrap: anywhere }
.gaps td:nth-child(2) { color: #b3261e; font-weight: 600 }
.matrix td, .matrix th { text-align: center; padding: .35em .3em; min-width: 2em }
"""


def _table(kind: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    body = "".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table class="{kind}">{line("th", header)}{body}</table></div>'


def _figure(caption: str, content: bytes | str | None) -> str:
    """`content` is an SVG drawing, or HTML."""
    if isinstance(content, bytes):
        source = "data:image/svg+xml;base64," + base64.b64encode(content).decode()
        content = f'<img alt="{escape(caption)}" src="{source}">'
    if not content:
        return ""
    return f"<figure><figcaption>{escape(caption)}</figcaption>{content}</figure>"


def _section(title: str, body: str, note: str = "") -> str:
    return f"<h2>{title}</h2>\n{note and f'<p>{note}</p>'}{body}\n" if body else ""


def _pairs(figures: Iterable[str]) -> str:
    joined = "\n".join(filter(None, figures))
    return joined and f'<div class="pair">{joined}</div>'


def _curve_section(title: str, curves: Curves, figures: list[str]) -> str:
    styles = map(charts.style_of, range(len(curves.series)))
    legend = "".join(f'<span><b style="color:{colour}">{sign}</b> {escape(label)}</span>'
                     for label, (colour, _, sign) in zip(curves.series, styles) if label)
    repeated = any(len({result.job for result in repeats}) > 1
                   for by_value in curves.series.values() for repeats in by_value.values())
    body = _pairs(figures)
    return _section(title, body and f'<p class="legend">{legend}</p>{body}',
                    "Means over the seeds; error bars are one standard deviation." * repeated)


def _metric(name: str, scale: float = 1) -> Measure:
    return lambda result: scale * result.metrics[name] if name in result.metrics else None


def _timing(name: str, scale: float = 1) -> Measure:
    return lambda result: scale * result.timing[name] if name in result.timing else None


def _learning(curves: Curves) -> str:
    def figures(metric: str, words: str, scale: float, unit: str) -> list[str]:
        return [_figure(f"{adjective} {words}", charts.curve_chart(
                    curves, _metric(f"{split}_{metric}", scale), unit))
                for split, adjective in (("test", "Test"), ("train", "Training"))]

    accuracy = figures("accuracy", "accuracy", 100, "accuracy, %")
    regresses = any("train_mse" in result.metrics and "train_accuracy" not in result.metrics
                    for by_value in curves.series.values() for repeats in by_value.values()
                    for result in repeats)
    errors = figures("mse", "error", 1, "mean squared error") if regresses else []
    return _curve_section("Learning curve", curves, accuracy + errors)


def _cost(curves: Curves) -> str:
    return _curve_section("Time and memory", curves, [
        _figure("Total time", charts.curve_chart(curves, _timing("total"), "seconds")),
        _figure("Peak memory of the largest rank",
                charts.curve_chart(curves, _timing("peak_memory_bytes", 2 ** -20), "MiB"))])


def _stages(curves: Curves) -> str:
    bars = [(curves.name_of(label, value), repeats) for label, by_value in curves.series.items()
            for value, repeats in by_value.items() if repeats]
    caption = f"The first {MOST_BARS} of {len(bars)} settings" if len(bars) > MOST_BARS else (
        "Each setting, with its total")
    return _section("Time by stage", _figure(caption, charts.stage_chart(dict(bars[:MOST_BARS]))))


def _confusion(result: Result) -> str:
    truths, guesses = ([text_of(label) for label in labels.tolist()]
                       for labels in (result.labels, result.predictions))
    counts, totals = Counter(zip(truths, guesses)), Counter(truths)
    ranked = [name for name, _ in Counter(truths + guesses).most_common()]
    classes = sorted(ranked[:MOST_CLASSES], key=natural_order)

    def cell(truth: str, guess: str) -> str:
        share = counts[truth, guess] / (totals[truth] or 1)
        ink = "white" if share > 0.65 else "inherit" if share else "#bbb"
        return (f'<td style="background:rgba(0,94,160,{share:.2f});color:{ink}">'
                f"{counts[truth, guess]}</td>")

    rows = ["<th></th>" + "".join(f"<th>{escape(name)}</th>" for name in classes)]
    rows += [f"<th>{escape(truth)}</th>" + "".join(cell(truth, guess) for guess in classes)
             for truth in classes]
    table = "".join(f"<tr>{row}</tr>\n" for row in rows)
    note = f"<p>The {MOST_CLASSES} most frequent of {len(ranked)} classes.</p>"
    return (f'<div class="scroll"><table class="matrix">{table}</table></div>'
            + note * (len(ranked) > MOST_CLASSES))


def _predictions(curves: Curves) -> str:
    """Of the last point of each series: chosen by position, never by its test score."""
    matrices, scatters = [], []
    for by_value in list(curves.series.values())[:MOST_MATRICES]:
        scored = [repeats[0] for repeats in by_value.values() if repeats and repeats[0].split]
        for result in scored[-1:]:
            caption = f"{result.path.name}, {'test' if result.split == 'test' else 'training'} set"
            if result.labels.ndim == 1:
                matrices.append(_figure(caption, _confusion(result)))
            else:
                scatters.append(_figure(caption, charts.scatter_chart(result)))
    return (_section("Confusion matrix", _pairs(matrices),
                     "A row is a true class, and a column a predicted one.") +
            _section("Predictions against targets", _pairs(scatters)))


def _format_metric(name: str, value: float | None) -> str:
    if value is None or isinstance(value, int):
        return "" if value is None else str(value).lower()
    return f"{value:.2%}" if name.endswith("accuracy") else f"{value:.4g}"


def _results(survey: Survey) -> str:
    metrics = [name for name in SHOWN_METRICS
               if any(name in result.metrics for result in survey.results)]
    rows = ([*([] if survey.swept else [result.path.name]),
             *(result.settings.get(key, "") for key in survey.varied),
             *(_format_metric(name, result.metrics.get(name)) for name in metrics),
             str(result.ranks), format_seconds(result.timing.get("total", 0)),
             format_bytes(result.timing.get("peak_memory_bytes", 0))] for result in survey.results)
    header = [*([] if survey.swept else ["artifact"]), *survey.varied, *metrics, "ranks", "time",
              "memory"]
    return _section("Results", _table("rows", header, rows), "summary.csv has every metric.")


def _shared_settings(survey: Survey) -> str:
    rows = (pair for pair in survey.results[0].settings.items()
            if pair[0] not in survey.varied and pair[0] not in INCIDENTAL)
    return _section("Shared settings", f"<details><summary>Show</summary>"
                                       f"{_table('words', ('key', 'value'), rows)}</details>")


def render(title: str, survey: Survey) -> str:
    varied = f" Varied: {', '.join(survey.varied)}." if survey.varied else ""
    body = (f"<h1>{escape(title)}</h1>\n<p>{len(survey.results)} finished, {len(survey.gaps)} "
            f"missing or failed.{escape(varied)}</p>\n")
    if survey.gaps:
        body += _section("Missing or failed points",
                         _table("words gaps", ("point", "state", "why"), survey.gaps))
    if survey.results:
        curves = arrange(survey)
        body += (_learning(curves) + _cost(curves) + _stages(curves) + _predictions(curves) +
                 _results(survey) + _shared_settings(survey))
    return ('<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{escape(title)}: patchkern report</title>\n<style>{STYLE}</style>\n</head>\n"
            f"<body>\n{body}</body>\n</html>\n")
