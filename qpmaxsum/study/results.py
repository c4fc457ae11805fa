"""Reading a study's folder."""

from os import PathLike
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from qpmaxsum.study import rankings, report
from qpmaxsum.study.figures import FIGURES, TRACE_FIGURES, draw
from qpmaxsum.study.folder import Folder
from qpmaxsum.study.names import spelled
from qpmaxsum.study.tables import COLUMNS, TEXT_COLUMNS


class Results:
    """The finished runs in a study's folder, whether or not the study is complete.

    Attributes:
        table: A row for each run, with the columns of `results.csv`.
        record: The contents of `study.json`: settings, seeds, package versions and hardware.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self._folder = Folder(Path(folder))
        self.record = self._folder.record
        kinds = dict.fromkeys(COLUMNS, "float") | dict.fromkeys(TEXT_COLUMNS, "object")
        kinds |= {"claimed": "bool", "verified": "bool", "seed": "Int64", "iterations": "Int64"}
        rows = list(self._folder.rows.values())
        self.table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(kinds)

    def summary(self) -> pd.DataFrame:
        """For each formulation, the solvers from the fastest down, at the first tolerance.

        `mean_seconds` is the geometric mean shifted by `shift`, in which a run that is not
        verified counts as the time limit. `ratio` is that mean over the lowest.
        """
        return rankings.summary(self.table, self.record["settings"]["time_limit"])

    def fastest(self) -> pd.DataFrame:
        """For each instance and formulation, the fastest verified solver, and "auto" beside it.

        `auto_seconds` is ∞ where its run is not verified.
        """
        return rankings.fastest(self.table)

    def false_claims(self) -> pd.DataFrame:
        """The runs that claimed an optimum and were not verified."""
        return rankings.false_claims(self.table)

    def traces(self) -> pd.DataFrame:
        """Up to 80 rounds of each learner's run, with the `seconds` and `oracle_calls` so far.

        `distance` is the share of the best objective so far that lies above the certified optimum.
        `gap` is what the learner itself has proved.
        """
        return self._folder.traces()

    def figure(self, name: str) -> Figure:
        """Draw one of the report's figures.

        They are "profiles", "time_against_size", "accuracy_against_time",
        "distance_against_time" and "distance_against_oracle_calls".
        """
        name = spelled("figure", name, FIGURES)
        table = self.traces() if name in TRACE_FIGURES else self.table
        figure = draw(name, table, self.record["settings"])
        if figure is None:
            raise ValueError(f"no run of this study can be shown in {name!r}")
        return figure

    def write_report(self) -> Path:
        """Write the CSV files, `table.tex`, `figures/` and `report.html`, and return its path."""
        return report.write(self._folder, self.table)

    def __repr__(self) -> str:
        return (
            f"<Results: {len(self.table)} of {self.record['n_runs']} runs, "
            f"{self.table.verified.sum()} verified, {len(self.false_claims())} false claims>"
        )
