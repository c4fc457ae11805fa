"""From sentences to chains, with sparse features of each word and its neighbours."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from unicodedata import normalize

import numpy as np
from scipy import sparse

from qpmaxsum._arrays import Array, offsets
from qpmaxsum._files import PathLike
from qpmaxsum.io.conll import Corpus, has_spaced_columns, read_conll_with
from qpmaxsum.io.labels import check_labels
from qpmaxsum.model.samples import Sample

Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True, eq=False)
class WordRecipe:
    """How a model sees sentences. `learn` makes one.

    Attributes:
        word, label: The columns, counted from 1.
        n_columns: Of the training file.
        vocabulary: The name of each feature.
        has_tabs: Whether tabs parted the training file's columns, so that a word may hold spaces.
    """

    word: int
    label: int
    n_columns: int
    vocabulary: list[str]
    has_tabs: bool = False

    @classmethod
    def learn(
        cls, corpus: Corpus, *, label: str | int | None = None, word: str | int | None = None
    ) -> tuple["WordRecipe", list[Sample], list[Array]]:
        """The recipe, X and y of a tagged corpus.

        In CoNLL-U the columns are "form" and "upos" by default, and else the first and the last.
        """
        defaults = ("form", "upos") if corpus.is_conllu else (1, corpus.n_columns)
        word_index = corpus._index(defaults[0] if word is None else word)
        label_index = corpus._index(defaults[1] if label is None else label)
        if word_index == label_index:
            raise ValueError(f"{corpus.path} needs a column of words and another of tags")
        sentences, tags = corpus.column(word_index + 1), corpus._tags(label_index)
        if word is None and all(s[0] == "1" and s[-1] == str(len(s)) for s in sentences):
            raise ValueError(
                f"{corpus.path}: column 1 only counts the words; name their column with --word"
            )
        check_labels([tag for sentence in tags for tag in sentence], corpus.path)
        named = list(map(word_features, sentences))
        vocabulary = dict.fromkeys(name for words in named for names in words for name in names)
        recipe = cls(
            word_index + 1, label_index + 1, corpus.n_columns, list(vocabulary), corpus._has_tabs
        )
        return recipe, list(map(recipe._chain, named)), list(map(np.array, tags))

    def samples(self, sentences: Sentences) -> list[Sample]:
        """A chain for each list of words. Features that training never saw are left out."""
        return [self._chain(word_features(words)) for words in sentences]

    def _read(self, path: PathLike, tags: Collection[str]) -> Corpus:
        return read_conll_with(path, partial(self._is_spaced, tags={*tags, "_"}))

    def _is_spaced(self, lines: Sequence[str], tags: set[str]) -> bool:
        """After training on tabs, "New York" is one word, unless the file shows columns."""
        if not self.has_tabs or not has_spaced_columns(lines):
            return has_spaced_columns(lines)
        rows = [line.split() for line in lines]
        if 2 * sum(len(row) > 1 and row[-1] in tags for row in rows) >= len(rows):
            return True
        if len(set(map(len, rows))) > 1:
            return False
        has_placeholder = len(rows) > 1 and len({row[-1] for row in rows}) == 1
        return has_placeholder or len(rows[0]) + 1 >= self.n_columns > 2

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.vocabulary)}

    def _chain(self, named: list[list[str]]) -> Sample:
        known = self._columns
        rows = [[known[name] for name in names if name in known] for names in named]
        columns = np.array([column for row in rows for column in row], dtype=np.int32)
        parts = np.ones(len(columns)), columns, offsets(list(map(len, rows))).astype(np.int32)
        return Sample.chain(sparse.csr_array(parts, shape=(len(rows), len(known))))


def word_features(words: Sequence[str]) -> list[list[str]]:
    """The names of each word's features. Saved models depend on them."""
    words = [normalize("NFC", word) for word in words]
    lower = ["", *(word.lower() for word in words), ""]
    shapes = ["", *map(_shape, words), ""]
    return [
        [
            f"word={lower[at]}",
            f"shape={shapes[at]}",
            *(f"prefix{size}={lower[at][:size]}" for size in (1, 2, 3)),
            *(f"suffix{size}={lower[at][-size:]}" for size in (1, 2, 3, 4)),
            *(
                name
                for side, other in (("before", at - 1), ("after", at + 1))
                for name in (
                    f"{side}:word={lower[other]}",
                    f"{side}:shape={shapes[other]}",
                    f"{side}:suffix2={lower[other][-2:]}",
                )
            ),
        ]
        for at in range(1, len(words) + 1)
    ]


def _shape(word: str) -> str:
    """Runs of capitals, small letters and digits: "Xx-9" for "Covid-19"."""
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word
    )
    return "".join(kind for kind, _ in groupby(kinds))
