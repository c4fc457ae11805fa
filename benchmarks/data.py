"""The real data sets, as samples. `QPMAXSUM_DATA` names their folder."""

import json
import os
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import qpmaxsum as qm
from qpmaxsum._arrays import Array

FOLDER = Path(os.environ.get("QPMAXSUM_DATA", Path(__file__).parents[2] / "shared" / "data"))

Labelled = tuple[list[qm.Sample], list[Array]]


def letters(folds: set[int]) -> Labelled:
    """Handwritten words (Kassel, Taskar) as chains of raw pixels."""
    with np.load(FOLDER / "letters.npz") as data:
        cuts = np.cumsum(data["lengths"])[:-1]
        words, labels = np.split(data["pixels"], cuts), np.split(data["labels"], cuts)
        chosen = np.flatnonzero(np.isin(data["folds"], list(folds)))
    return [qm.Sample.chain(words[word]) for word in chosen], [labels[word] for word in chosen]


def camvid(split: str, every: int = 1) -> Labelled:
    """Street scenes (Brostow, Fauqueur, Cipolla) with three labels: colour, row and a constant."""
    samples, masks = [], []
    for path in sorted((FOLDER / "camvid" / split / "images").iterdir())[::every]:
        colour = np.asarray(Image.open(path).convert("RGB")) / 255
        ones = np.ones(colour.shape[:2])
        row = ones * np.linspace(0, 1, len(colour))[:, None]
        samples.append(qm.Sample.grid(np.dstack([colour, row, ones])))
        masks.append(np.asarray(Image.open(path.parents[1] / "masks3" / f"{path.stem}.png")))
    return samples, masks


def scene(split: str) -> tuple[Array, Array]:
    """Photographs with six labels each (Boutell, Luo, Shen, Brown)."""
    with np.load(FOLDER / "scene.npz") as data:
        return data[f"X_{split}"], data[f"y_{split}"]


def sudoku(name: str) -> list[tuple[Array, Array]]:
    """Puzzles from Peter Norvig's collections, and their solutions, as 81 digits each."""
    lines = (FOLDER / "sudoku" / f"{name}.csv").read_text().split()[1:]
    return [tuple(np.array(list(grid), dtype=int) for grid in line.split(",")) for line in lines]


def paper_sudoku_problem(puzzle: Array) -> qm.MaxSumProblem:
    """A puzzle under the scores that Franc and Savchynskyy print."""
    scores = json.loads((FOLDER / "sudoku" / "paper_table2.json").read_text())
    matches = puzzle[:, None] == np.arange(1, 10)
    unary = np.where(matches, scores["q_match"], scores["q_blank_or_mismatch"])
    return qm.MaxSumProblem(unary, qm.datasets.sudoku_sample(puzzle).edges, scores["g"])


def snakes(split: str) -> Labelled:
    """Small grids (Nowozin et al.). A node sees its 3×3 window, and an edge both ends' windows."""
    with np.load(FOLDER / "snakes.npz") as data:
        shapes, colours, labels = (
            data[f"{part}_{split}"] for part in ("shapes", "colours", "labels")
        )
    colours = np.unique(colours, axis=0, return_inverse=True)[1].ravel()
    background, cuts = np.bincount(colours).argmax(), np.cumsum(shapes.prod(axis=1))[:-1]
    samples = []
    for shape, own in zip(shapes, np.split(colours, cuts), strict=True):
        padded = np.pad(own.reshape(shape), 1, constant_values=background)
        features = np.eye(5)[sliding_window_view(padded, (3, 3))].reshape(*shape, 45)
        grid = qm.Sample.grid(features)
        ends = grid.features[grid.edges].reshape(-1, 1, 90)
        on_edges = (grid.edge_features[:, :, None] * ends).reshape(-1, 180)
        samples.append(qm.Sample(grid.features, grid.edges, on_edges))
    return samples, np.split(labels, cuts)


def knapsack(training_days: int) -> tuple[Array, Array, Array]:
    """Irish electricity prices (Mandi et al.): each day's features and values, and the sizes."""
    with np.load(FOLDER / "knapsack.npz") as data:
        features, values = (data[part].astype(float) for part in ("features", "values"))
        sizes = data["sizes"].astype(int)
    training = features[:training_days]
    features = (features - training.mean(axis=(0, 1))) / training.std(axis=(0, 1))
    return np.dstack([features, np.ones(values.shape)]), values, sizes


def treebank() -> tuple[list[list[tuple[str, str]]], list[Array]]:
    """UD English-PUD, shuffled: each sentence's words with their tags, and 0 and their heads."""
    text = (FOLDER / "ud_english_pud" / "en_pud-ud-test.conllu").read_text("utf-8")
    blocks, sentences, trees = text.strip().split("\n\n"), [], []
    for block in np.random.default_rng(0).permutation(len(blocks)):
        lines = [line.split("\t") for line in blocks[block].split("\n")]
        words = [fields for fields in lines if fields[0].isdigit()]
        sentences.append([(fields[1].lower(), fields[3]) for fields in words])
        trees.append(np.array([0, *(int(fields[6]) for fields in words)]))
    return sentences, trees


def camvid_qualities(split: str, every: int = 1, scale: int = 1) -> tuple[list[Array], list[Array]]:
    """Each street scene's log(p + 0.01) for eleven labels, by naive Bayes, and its mask."""
    from sklearn.naive_bayes import GaussianNB

    def read(split: str, every: int, scale: int) -> tuple[list[Array], list[Array]]:
        features, masks = [], []
        for path in sorted((FOLDER / "camvid" / split / "images").iterdir())[::every]:
            image = Image.open(path).convert("RGB")
            colour = np.asarray(image.resize((scale * image.width, scale * image.height))) / 255
            row = np.ones(colour.shape[:2]) * np.linspace(0, 1, len(colour))[:, None]
            features.append(np.dstack([colour, row]))
            masks.append(np.asarray(Image.open(path.parents[1] / "masks" / f"{path.stem}.png")))
        return features, masks

    pixels, labels = map(np.array, read("train", 1, 1))
    bayes = GaussianNB().fit(pixels[labels != 11], labels[labels != 11])
    features, masks = read(split, every, scale)
    qualities = [np.empty((*each.shape[:2], 11)) for each in features]
    for image, own in zip(features, qualities, strict=True):
        for row, out in zip(image, own, strict=True):
            np.log(bayes.predict_proba(row) + 0.01, out=out)
    return qualities, masks
