"""Masks, whose pixels are labels: indices, or colours written like "#ff8000"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from qpmaxsum._arrays import Array
from qpmaxsum.io.files import PathLike, quoted
from qpmaxsum.io.images import open_upright

MAX_LABELS = 256
_GREY_MODES = ("1", "L", "I;16", "I")
_CLEAR = "#00000000"


@dataclass(frozen=True, eq=False)
class Mask:
    """A mask file. `codes` gives each pixel's place in `indices` and in `colours`.

    `indices` is None unless the file is grey or has a palette.
    """

    path: Path
    mode: str
    codes: Array
    indices: list[int] | None
    colours: list[str]

    @classmethod
    def read(cls, path: PathLike) -> "Mask":
        image = open_upright(path)
        mode = "I;16" if image.mode.startswith("I;16") else image.mode
        if mode in (*_GREY_MODES, "P", "F"):
            values = np.asarray(image.convert("L") if mode == "1" else image)
        else:
            values = np.asarray(image.convert("RGBA")).view(">u4")[..., 0].astype(np.uint32)
            values[values & 255 == 0] = 0
        distinct = np.unique(values)
        if image.format in ("JPEG", "MPO"):
            raise ValueError(
                f"{path} is a JPEG mask with {len(distinct):,} colours: JPEG blurs labels, "
                "so export the masks again as PNG"
            )
        if len(distinct) > MAX_LABELS:
            raise ValueError(
                f"{path} has {len(distinct):,} colours, and the limit is {MAX_LABELS} labels: "
                "export the masks without smoothing or lossy compression"
            )
        if mode == "F":
            for row, column in np.argwhere((values != values.round()) | (abs(values) > 2**24))[:1]:
                raise ValueError(f"{path}, row {row}, column {column}: a label must be whole")
        codes = np.searchsorted(distinct, values).astype(np.uint8)
        numbers = list(map(int, distinct))
        if mode == "P":
            palette = [*(image.getpalette() or ()), *[0] * 768]
            colours = ["#" + bytes(palette[3 * index : 3 * index + 3]).hex() for index in numbers]
            return cls(Path(path), mode, codes, numbers, colours)
        if mode in (*_GREY_MODES, "F"):
            mode = "I" if mode == "F" else mode
            return cls(Path(path), mode, codes, numbers, list(map(_grey, numbers)))
        mode = "RGBA" if image.has_transparency_data else "RGB"
        return cls(Path(path), mode, codes, None, [_colour(f"{n:08x}") for n in numbers])

    def resized(self, size: tuple[int, int]) -> "Mask":
        small = Image.fromarray(self.codes).resize(size, Image.Resampling.NEAREST)
        return replace(self, codes=np.asarray(small))


def read_mask(path: PathLike) -> Array:
    """A PNG or TIFF mask as (H, W) labels, upright.

    Grey and palette files give their indices. Others give colours, as strings like "#ff8000".
    """
    mask = Mask.read(path)
    return np.array(mask.indices or mask.colours)[mask.codes]


@dataclass(frozen=True)
class MaskStyle:
    """How a set of masks stores its labels. `mode` is Pillow's name for the kind of pixel."""

    mode: str
    suffix: str
    palette: dict[int, str]

    @classmethod
    def of(cls, masks: Sequence[Mask]) -> "MaskStyle":
        """Editors save a mask in whichever mode is smallest, so one folder may mix modes."""
        modes, suffix = {mask.mode for mask in masks}, masks[0].path.suffix.lower()
        if modes == {"P"}:
            pairs = {pair for m in masks for pair in zip(m.indices or (), m.colours, strict=True)}
            if len(dict(pairs)) == len(pairs):
                return cls("P", suffix, dict(sorted(pairs)))
        grey = [mask for mask in masks if mask.mode in _GREY_MODES]
        painted = {c for mask in masks if mask.mode not in _GREY_MODES for c in mask.colours}
        if grey and all(_grey_level(colour) is not None for colour in painted):
            deepest = max((mask.mode for mask in grey), key=_GREY_MODES.index)
            return cls("L" if painted and deepest == "1" else deepest, suffix, {})
        for mask in grey:
            if not painted.issuperset(mask.colours):
                other = next(each.path for each in masks if each.mode not in _GREY_MODES)
                raise ValueError(
                    f"{mask.path} holds indices but {other} holds colours: save all masks alike"
                )
        return cls("RGBA" if "RGBA" in modes else "RGB", suffix, {})

    @property
    def has_colour_labels(self) -> bool:
        return self.mode in ("RGB", "RGBA")

    def labels(self, mask: Mask) -> list[Any]:
        """The label that each of a mask's codes stands for."""
        if self.has_colour_labels:
            return mask.colours
        if mask.mode in _GREY_MODES and mask.indices:
            return mask.indices
        if mask.indices and self.mode == "P":
            pairs = zip(mask.indices, mask.colours, strict=True)
            by_colour = {colour: index for index, colour in self.palette.items()}
            return [i if self.palette.get(i) == c else by_colour.get(c, i) for i, c in pairs]
        labels = list(map(self._index, mask.colours))
        if None not in labels:
            return labels
        if mask.indices:
            return mask.indices
        row, column = np.argwhere(mask.codes == labels.index(None))[0]
        raise ValueError(
            f"{mask.path}, row {row}, column {column}: the colour "
            f"{mask.colours[labels.index(None)]} is no index of the training masks"
        )

    def label(self, text: str) -> Any:
        """The label that a user means by "11", "#ff8000", "255,128,0" or "black"."""
        text = str(text).strip()
        if re.fullmatch(r"-?\d+", text):
            return _grey(int(text)) if self.has_colour_labels else int(text)
        try:
            name = f"rgb({text})" if text[:1].isdigit() and "," in text else text
            channels = ImageColor.getcolor(_CLEAR if name == "transparent" else name, "RGBA")
            colour = _colour(bytes(channels).hex())
        except ValueError:
            raise ValueError(f"{quoted(text)} is no index, and no colour like #ff8000") from None
        label = colour if self.has_colour_labels else self._index(colour)
        if label is None:
            raise ValueError(f"the masks hold indices, and none of them has the colour {text}")
        return label

    def image(self, codes: Array, classes: Array) -> Image.Image:
        """The mask that has the label `classes[code]` at each pixel."""
        if self.has_colour_labels:
            channels = [ImageColor.getcolor(colour, self.mode) for colour in classes.tolist()]
            return Image.fromarray(np.array(channels, dtype=np.uint8)[codes])
        types: dict[str, type] = {"1": bool, "I;16": np.uint16, "I": np.int32}
        image = Image.fromarray(classes.astype(types.get(self.mode, np.uint8))[codes])
        if self.mode == "P":
            colours = (self.palette.get(index, "#000000")[1:] for index in range(256))
            image.putpalette(bytes.fromhex("".join(colours)))
        return image

    def _index(self, colour: str) -> int | None:
        if self.mode != "P":
            return _grey_level(colour)
        return next((index for index, own in self.palette.items() if own == colour), None)


def _colour(rgba: str) -> str:
    return "#" + rgba.removesuffix("ff")


def _grey(level: int) -> str:
    return "#" + f"{level:02x}" * 3


def _grey_level(colour: str) -> int | None:
    level = int(colour[1:3], 16)
    return level if colour == _grey(level) else None
