"""Reading text within a size limit, and writing files whole or not at all."""

import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 500_000_000
_CHUNK_BYTES = 2**24
_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}


def format_suffix(path: PathLike) -> str:
    """The ending that names a file's format, in lower case: ".uai" for "a.UAI.gz"."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix


def _opener(path: PathLike) -> Callable[..., Any]:
    return _COMPRESSED.get(Path(path).suffix.lower(), open)


def read_text(path: PathLike, limit: int | None = None) -> str:
    """A UTF-8 file's text, with its line ends as they are. It may be .gz or .xz."""
    limit = limit or MAX_TEXT_BYTES
    too_large = f"{path} holds more than the limit of {limit:,} bytes of text"
    if os.path.getsize(path) > limit:
        raise ValueError(too_large)
    content = bytearray()
    with _opener(path)(path, "rb") as file:
        try:
            while len(content) <= limit and (chunk := file.read(_CHUNK_BYTES)):
                content += chunk
        except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} is cut off or damaged: {error}") from None
    if len(content) > limit:
        raise ValueError(too_large)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise ValueError(f"{path} holds zero bytes, so it is not UTF-8 text; save it as UTF-8")
    return text


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path with the same ending, which becomes `path` if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    scratch = target.with_name(f".partial-{token_hex(4)}{Path(path).suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8, compressed if the name ends in .gz or .xz."""
    with replacing(path) as scratch, _opener(path)(scratch, "wb") as file:
        file.write(text.encode())


def split_lines(text: str) -> Iterator[str]:
    """Lines with their ends. `str.splitlines` would also break at characters within words."""
    return (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def quoted(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "…")
