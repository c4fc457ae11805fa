"""Tables that hold users' labels."""

import pandas as pd


class Table(pd.DataFrame):
    """A DataFrame that Jupyter does not typeset. Two labels like PRP$ would read as a formula."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def _repr_html_(self) -> str | None:
        with pd.option_context("display.html.use_mathjax", False):
            return super()._repr_html_()
