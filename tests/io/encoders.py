"""PNG and TIFF written from their specifications, in types that Pillow cannot write."""

import struct
import zlib

import numpy as np


def packed_rows(values, bits, order=">"):
    values = np.asarray(values)
    if bits >= 8:
        kind = values.dtype.kind if values.dtype.kind == "f" else "u"
        return [row.astype(f"{order}{kind}{bits // 8}").tobytes() for row in values]
    digits = np.unpackbits(values.astype(np.uint8)[..., None], axis=-1)[..., -bits:]
    return [np.packbits(row).tobytes() for row in digits]


def png(values, bits):
    """Grey, grey with alpha, RGB or RGBA, by the number of channels."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    height, width, channels = np.atleast_3d(values).shape
    header = struct.pack(">IIBBBBB", width, height, bits, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in packed_rows(values, bits)))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def tiff(values, bits, photometric=None, order="<", compression=1, sample_format=1):
    """One strip, after its tags. Compression 8 is Deflate."""
    height, width, channels = np.atleast_3d(values).shape
    pixels = b"".join(packed_rows(values, bits, order))
    pixels = zlib.compress(pixels) if compression == 8 else pixels
    photometric = 1 + (channels > 2) if photometric is None else photometric
    tags = {256: width, 257: height, 258: bits, 259: compression, 262: photometric, 273: 0}
    tags |= {277: channels, 278: height, 279: len(pixels)} | (
        {338: 2} if channels in (2, 4) else {}
    )
    tags[339] = sample_format
    tags[273] = 14 + 12 * len(tags)
    entries = [struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items()]
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    return head + b"".join(entries) + bytes(4) + pixels
