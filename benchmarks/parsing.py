"""A first-order dependency parser, as three functions for a `CallbackStructure`.

A sentence is an array with the numbers of each arc's features, indexed by word, head and template.
Word 0 is the root. A tree lists each word's head, and the root is its own.
"""

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import Array

Words = list[tuple[str, str]]


def best_tree(scores: Array) -> Array:
    """The Chu-Liu/Edmonds algorithm on scores[word, head]. The root may have several children."""
    scores = np.where(np.eye(len(scores), dtype=bool), -np.inf, scores)
    heads = scores.argmax(axis=1)
    heads[0] = 0
    cycle = _cycle(heads.tolist())
    if not cycle:
        return heads
    # The cycle becomes one last word. Giving it an outside head breaks one of its arcs.
    rest = np.delete(np.arange(len(scores)), cycle)
    entering = scores[cycle][:, rest] - scores[cycle, heads[cycle]][:, None]
    leaving = scores[rest][:, cycle]
    smaller = np.empty((len(rest) + 1, len(rest) + 1))
    smaller[:-1, :-1] = scores[rest][:, rest]
    smaller[-1, :-1], smaller[:-1, -1] = entering.max(axis=0), leaving.max(axis=1)
    tree = best_tree(smaller)
    in_cycle = np.take(cycle, leaving.argmax(axis=1))
    heads[rest] = np.where(tree[:-1] == len(rest), in_cycle, rest.take(tree[:-1], mode="clip"))
    heads[cycle[entering[:, tree[-1]].argmax()]] = rest[tree[-1]]
    return heads


def _cycle(heads: list[int]) -> list[int]:
    reached_from = [0] * len(heads)
    for start in range(1, len(heads)):
        word, path = start, []
        while word and not reached_from[word]:
            reached_from[word] = start
            path.append(word)
            word = heads[word]
        if reached_from[word] == start:
            return path[path.index(word) :]
    return []


class Parser:
    """It knows the features of the training trees' arcs. Number 0 stands for any other."""

    def __init__(self, sentences: list[Words], trees: list[Array]) -> None:
        self._numbers: dict[str, int] = {}
        seen = [
            self._keys(words)[np.arange(1, len(tree)), tree[1:]]
            for words, tree in zip(sentences, trees, strict=True)
        ]
        self._known = np.unique(np.append(np.concatenate(seen), -1))
        self.n_weights = len(self._known)

    def encode(self, words: Words) -> Array:
        keys = self._keys(words)
        places = np.searchsorted(self._known, keys)
        return np.where(self._known.take(places, mode="clip") == keys, places, 0).astype(np.int32)

    def features(self, x: Array, tree: Array) -> sparse.csr_array:
        columns = x[np.arange(1, len(x)), tree[1:]].ravel()
        entries = (columns > 0).astype(float), columns, [0, len(columns)]
        return sparse.csr_array(entries, shape=(1, self.n_weights))

    def loss(self, x: Array, truth: Array, tree: Array) -> int:
        return np.count_nonzero(truth != tree)

    def argmax(self, x: Array, w: Array, truth: Array | None) -> Array:
        scores = np.where(x > 0, w[x], 0).sum(axis=2)
        if truth is not None:
            scores += np.arange(len(x)) != truth[:, None]
        return best_tree(scores)

    def _keys(self, words: Words) -> Array:
        """An integer for each arc and template: alone, and with the arc's direction and length."""
        number, texts = self._numbers.setdefault, [("<root>", "<root>"), *words]
        form, ending, tag = np.array(
            [
                [number(part, len(self._numbers) + 1) for part in (text, text[-3:], tag)]
                for text, tag in texts
            ]
        ).T
        before, after = np.append(0, tag[:-1]), np.append(tag[1:], 0)
        word, head = np.indices((len(texts), len(texts)))
        tags = tag[word], tag[head]
        verbs, marks = (
            np.cumsum([each == kind for _, each in texts]) for kind in ("VERB", "PUNCT")
        )
        templates = [
            (tag[word],),
            (tag[head],),
            tags,
            (form[word], tag[head]),
            (tag[word], form[head]),
            (form[word], form[head]),
            (*tags, ending[word]),
            (*tags, ending[head]),
            *((*tags, side[end]) for side in (before, after) for end in (word, head)),
            *((*tags, a[word], b[head]) for a in (before, after) for b in (before, after)),
            *((*tags, np.minimum(abs(n[word] - n[head]), 3)) for n in (verbs, marks)),
        ]
        span = np.sign(head - word) * np.digitize(abs(head - word), [1, 2, 3, 4, 6, 11])
        keys = []
        for place, parts in enumerate(templates):
            key = np.full(word.shape, place)
            for part in parts:
                key = key * 1_000_003 + part
            keys += [key * 16, key * 16 + span + 7]
        return np.stack(keys, axis=2) & np.iinfo(np.int64).max
