"""Standard output that takes any character, and that writes all of its text or fails."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress


@contextmanager
def dependable_stdout() -> Iterator[None]:
    """A character that the stream's encoding lacks is written as an escape, as on stderr."""
    stream = sys.stdout
    if not isinstance(stream, io.TextIOWrapper):
        yield
        return
    stream.reconfigure(errors="backslashreplace")
    if stream is not sys.__stdout__:
        yield
        return
    # Under `python -u` a short write goes unnoticed. A buffer writes the rest, or raises.
    with (
        open(stream.fileno(), "w", 1, stream.encoding, stream.errors, closefd=False) as buffered,
        redirect_stdout(buffered),
    ):
        try:
            yield
        except BaseException:
            # Closing tries a failed write again, and its error has been reported.
            with suppress(OSError):
                buffered.close()
            raise
