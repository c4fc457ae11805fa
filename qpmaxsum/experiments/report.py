"""What an experiment found."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Report:
    """`notes` say how to read the table, and where the data differ from the paper's."""

    table: pd.DataFrame
    notes: list[str]
    figure: Figure
