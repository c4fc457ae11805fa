"""A damaged file gives a valid result, or a ValueError that names it."""

import gzip
import io
import lzma
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import qpmaxsum as qm
from tests.io.samples import CONLLU, TABLE, UAI, palette_mask, scene

KEPT = Path(__file__).parent / "version_1"


def encoded(image, kind):
    image.save(content := io.BytesIO(), kind)
    return content.getvalue()


def read_model(path):
    assert not np.isnan(qm.read_uai(path).theta).any()


def read_evidence(path):
    path.with_name("model.uai").write_text(UAI)
    assert qm.read_uai(path.with_name("model.uai"), path).n_variables == 3


def read_picture(path):
    assert np.isfinite(qm.io.read_image(path)).all()


def read_mask(path):
    assert qm.io.read_mask(path).ndim == 2


def read_corpus(path):
    _, X, y = qm.io.WordRecipe.learn(qm.io.read_conll(path))
    assert [sample.n_nodes for sample in X] == list(map(len, y))


def read_rows(path):
    _, X, _ = qm.io.TableRecipe.learn(path, sequence="walk")
    assert all(np.isfinite(sample.features.sum()) for sample in X)


def read_saved(path):
    assert qm.load(path).classes_.tolist() == ["007", "1.0", "NA"]


IMAGE, LABELS = scene(0)
FILES = {
    "a.uai": (UAI.encode, read_model),
    "a.uai.gz": (lambda: gzip.compress(UAI.encode(), mtime=0), read_model),
    "a.LG.xz": (lambda: lzma.compress(UAI.encode()), read_model),
    "a.evid": (b"2 0 1 1 2\n".strip, read_evidence),
    "a.png": (lambda: encoded(Image.fromarray(IMAGE), "PNG"), read_picture),
    "a.jpg": (lambda: encoded(Image.fromarray(IMAGE), "JPEG"), read_picture),
    "a.tif": (lambda: encoded(Image.fromarray(LABELS.astype(np.uint16)), "TIFF"), read_picture),
    "mask.png": (lambda: encoded(palette_mask(LABELS), "PNG"), read_mask),
    "mask.tif": (lambda: encoded(Image.fromarray(LABELS), "TIFF"), read_mask),
    "a.conllu": (CONLLU.encode, read_corpus),
    "a.conll": (b"# a note\nThe DT\ncat NN\n\n# SYM\nsat VB\n".strip, read_corpus),
    "a.csv": (TABLE.encode, read_rows),
    "a.qpm": ((KEPT / "table.qpm").read_bytes, read_saved),
}


def damaged(content, rng):
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content) + 1)
        byte = rng.choice([rng.integers(256), *b'\n\t ,;"-.09e#'], 1).astype(np.uint8).tobytes()
        content = [
            content[:at],
            content[:at] + byte + content[at + 1 :],
            content[:at] + byte + content[at + 1 :],
            content[:at] + byte * rng.integers(1, 12) + content[at:],
            content[:at] + content[at + rng.integers(1, 12) :],
        ][rng.integers(5)]
    return content


@pytest.mark.parametrize("name", FILES)
def test_random_damage(tmp_path, name):
    (make, read), path, messages = FILES[name], tmp_path / name, []
    path.write_bytes(content := make())
    read(path)
    for seed in range(100):
        path.write_bytes(damaged(content, np.random.default_rng(seed)))
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                read(path)
        except ValueError as error:
            messages.append(str(error))
    assert messages
    assert [text for text in messages if name not in text or "\n" in text] == []
