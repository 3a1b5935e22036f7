"""Writes DIR/summary.csv and DIR/report.html from the artifacts in DIR."""

from __future__ import annotations

import argparse
import csv
import io
import sys
from pathlib import Path

import page
from charts import STAGES
from survey import Survey, survey_folder
from tool import Failure, run_main, write_atomically

TIMING_COLUMNS = {**{f"{stage}_seconds": stage for stage in (*STAGES, "total")},
                  "peak_memory_bytes": "peak_memory_bytes", "resumed": "resumed"}


def summary_csv(survey: Survey) -> str:
    metrics = sorted({name for result in survey.results for name in result.metrics})
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow([*survey.varied, *metrics, *TIMING_COLUMNS, "ranks", "artifact"])
    for result in survey.results:
        numbers = [*map(result.metrics.get, metrics),
                   *map(result.timing.get, TIMING_COLUMNS.values())]
        cells = (str(each).lower() if isinstance(each, bool) else each for each in numbers)
        table.writerow([*map(result.settings.get, survey.varied), *cells, result.ranks,
                        result.path.name])
    return text.getvalue()


def main() -> int:
    parser = argparse.ArgumentParser("report", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path, help="a sweep's, or any with *.h5")
    folder = parser.parse_args().folder
    if not folder.is_dir():
        raise Failure(f"{folder} is not a folder; name the one that holds the artifacts")
    survey = survey_folder(folder)
    if not survey.results and not survey.gaps:
        raise Failure(f"{folder} holds no *.h5 and no sweep; name the folder of the artifacts")
    for gap in survey.gaps:
        print(f"report: warning: {gap.point}: {gap.state}: {gap.detail}", file=sys.stderr)
    write_atomically(folder / "summary.csv", summary_csv(survey))
    write_atomically(folder / "report.html", page.render(folder.resolve().name, survey))
    print(f"{len(survey.results)} finished, {len(survey.gaps)} missing or failed; wrote "
          f"{folder / 'summary.csv'} and {folder / 'report.html'}")
    return 0


if __name__ == "__main__":
    run_main("report", main)
