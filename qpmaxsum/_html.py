"""Small tables for notebooks. Whatever goes into one stays text."""

from collections.abc import Iterable, Sequence
from html import escape

# These classes keep MathJax from reading a dollar sign as mathematics.
VERBATIM = "tex2jax_ignore mathjax_ignore"


def html_table(caption: str, rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    """Each row's first cell is its heading."""
    head = "".join(_cell("th", name) for name in header)
    body = "".join(
        f"<tr>{_cell('th', first)}{''.join(_cell('td', value) for value in rest)}</tr>"
        for first, *rest in rows
    )
    head = f"<thead><tr>{head}</tr></thead>" if head else ""
    return (
        f'<div class="{VERBATIM}"><p><b>{escape(caption)}</b></p>'
        f"<table>{head}<tbody>{body}</tbody></table></div>"
    )


def _cell(tag: str, value: object) -> str:
    text = f"{value + 0:.6g}" if isinstance(value, float) else str(value)
    return f'<{tag} style="text-align: left">{escape(text)}</{tag}>'
