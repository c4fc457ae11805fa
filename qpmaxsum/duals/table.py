"""Tables that hold users' labels."""

import pandas as pd

from qpmaxsum._html import VERBATIM


class Table(pd.DataFrame):
    """A DataFrame that Jupyter does not typeset. Two labels like PRP$ would read as a formula."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def _repr_html_(self) -> str | None:
        page = super()._repr_html_()
        return page and f'<div class="{VERBATIM}">{page}</div>'
