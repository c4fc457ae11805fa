"""Tables that hold users' labels."""

from typing import Any

import numpy as np
import pandas as pd

from qpmaxsum._html import VERBATIM

_MOST_SHOWN, _SHOWN_OF_MORE = 16, 5


class Table(pd.DataFrame):
    """A DataFrame that shows a long labeling in short, and that Jupyter does not typeset.

    Two labels like PRP$ would read as a formula.
    """

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def __repr__(self) -> str:
        return repr(self._in_short())

    def _repr_html_(self) -> str | None:
        page = self._in_short()._repr_html_()
        return page and f'<div class="{VERBATIM}">{page}</div>'

    def _in_short(self) -> pd.DataFrame:
        shown = pd.DataFrame(self, copy=True)
        for place in np.flatnonzero(self.dtypes == np.dtype(object)):
            cells = np.fromiter(map(in_short, self.iloc[:, place]), object, len(self))
            shown.isetitem(int(place), pd.Series(cells, self.index, object))
        return shown


def in_short(cell: Any) -> Any:
    """A long labeling as its first labels and their number. Any other cell stays as it is."""
    if not isinstance(cell, tuple | list | np.ndarray):
        return cell
    labels = cell.ravel() if isinstance(cell, np.ndarray) else cell
    if len(labels) <= _MOST_SHOWN:
        return cell
    return f"({', '.join(map(str, labels[:_SHOWN_OF_MORE]))}, … {len(labels):,} labels)"
