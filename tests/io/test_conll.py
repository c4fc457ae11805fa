import pytest

from qpmaxsum.io import WordRecipe, read_conll
from tests.io.samples import CONLLU


def read(tmp_path, text, name="a.conll"):
    (tmp_path / name).write_bytes(text.encode())
    return read_conll(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        CONLLU,
        CONLLU.strip(),
        "\ufeff\n" + CONLLU.replace("\n", " \r\n"),
        CONLLU.replace("\n\n", "\n"),
    ],
    ids=["clean", "no last line end", "from Windows", "no empty lines"],
)
def test_comments_ranges_and_empty_nodes_are_no_words(tmp_path, text):
    corpus = read(tmp_path, text)
    assert corpus.column("FORM") == [["I", "do", "n't", "run"], ["New York", "sleeps", "#"]]
    assert corpus.column(4) == [["PRON", "AUX", "PART", "VERB"], ["PROPN", "VERB", "SYM"]]


@pytest.mark.parametrize("gap", [" ", "\t", "   "])
def test_plain_columns_tell_a_hash_word_from_a_comment(tmp_path, gap):
    rows = "-DOCSTART- -X- O\n\n# # I-NP\n200 CD I-NP\n\n#tag NN B-NP\n# # O\n".replace(" ", gap)
    corpus = read(tmp_path, "# a comment\n# id = 7\n" + rows)
    assert corpus.column(1) == [["#", "200"], ["#tag", "#"]]
    assert [tags.tolist() for tags in WordRecipe.learn(corpus)[2]] == [["I-NP"] * 2, ["B-NP", "O"]]


def test_features_are_of_the_word_and_its_neighbours(tmp_path):
    recipe, _, _ = WordRecipe.learn(read(tmp_path, CONLLU))
    [sample] = recipe.samples([["I", "Sweeps"]])
    names = {recipe.vocabulary[column] for column in sample.features[[1]].indices}
    assert {"prefix1=s", "suffix4=eeps", "before:word=i", "after:word="} <= names
    assert not any(name.startswith("word=") for name in names)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (CONLLU[:-12], {}, "line 13: expected 10 columns"),
        (CONLLU.replace("2\tsleeps", "x\tsleeps"), {}, "line 12: expected the id 2"),
        (CONLLU.replace("AUX", "_"), {}, "line 5: column 4 has no tag"),
        (CONLLU, {"label": "xpos"}, "column 5 has no tag"),
        (CONLLU, {"label": "tag"}, "no column 'tag'"),
        ("# nothing\n", {}, "no words"),
        ("only\nwords\n", {}, "another of tags"),
        ("1 a X\n2 b Y\n", {}, "only counts the words"),
    ],
)
def test_a_fault_is_named(tmp_path, text, options, cause):
    with pytest.raises(ValueError, match=cause):
        WordRecipe.learn(read(tmp_path, text), **options)


@pytest.mark.parametrize(
    "text", ["see\tO\n \tX\nRome\tO\n", "see\tO\n\tX\n\tO\n", "see O\n  X\nRome X\n"]
)
def test_a_blank_word_is_a_word_and_gets_its_tag(tmp_path, text):
    corpus = read(tmp_path, text)
    [sample], [tags] = WordRecipe.learn(corpus)[1:]
    assert (sample.n_nodes, tags[1], corpus.column(1)[0][1].strip()) == (3, "X", "")
    assert corpus._retagged(1, [["Z"] * 3], [[]]) == text.replace("O", "Z").replace("X", "Z")


@pytest.mark.parametrize("text", ["a\tO\nb\t\nc\tO\n", "a O\n b\nc O\n", "a\tO\nb\nc\tO\n"])
def test_a_missing_tag_is_no_blank_word(tmp_path, text):
    with pytest.raises(ValueError, match="line 2: expected 2 columns"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("New York\nHong Kong\n", ["New York", "Hong Kong"]),
        ("New York\nand\nHong Kong\n", ["New York", "and", "Hong Kong"]),
        ("Rome LOC\nand O\n", ["Rome", "and"]),
        ("Rome ?\nand ?\n", ["Rome", "and"]),
    ],
)
def test_after_training_on_tabs_bare_words_may_hold_spaces(tmp_path, text, words):
    recipe, _, [tags] = WordRecipe.learn(read(tmp_path, "San Jose\tLOC\nand\tO\n"))
    (tmp_path / "new.txt").write_text(text)
    assert recipe._read(tmp_path / "new.txt", tags, None).column(1) == [words]
