from itertools import pairwise
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from tapd.insight.align import matches
from tapd.insight.textdiff import compare_text

WORDS = st.sampled_from(["a", "bc", " ", " ", "\n", "\n", "\r\n", ",", "中", "é", "x" * 1500])
TEXTS = st.lists(WORDS, max_size=60).map("".join)


def spelled(pieces, *ops):
    return "".join(piece["text"] for piece in pieces if piece["op"] in ops)


def changed(old, new):
    return [(p["op"], p["text"]) for p in compare_text(old, new) if p["op"] in ("added", "removed")]


@given(TEXTS, TEXTS, TEXTS, TEXTS)
def test_the_pieces_spell_both_texts(start, removed, added, end):
    old, new = start + removed + end, start + added + end
    pieces = compare_text(old, new, context=None)
    assert (spelled(pieces, "same", "removed"), spelled(pieces, "same", "added")) == (old, new)


@given(TEXTS, TEXTS, TEXTS, st.integers(0, 3))
def test_folding_accounts_for_every_line(start, added, end, context):
    start, end = start + "\n" * 9, "\n" * 9 + end
    pieces = compare_text(start + end, f"{start}{added}!{end}", context=context)
    folded = sum(piece.get("lines", 0) for piece in pieces)
    old = spelled(pieces, "same", "removed")
    unended = pieces[-1]["op"] == "folded" and not end.endswith("\n")
    assert folded and old.count("\n") + folded - unended == (start + end).count("\n")


@given(st.integers(), st.sampled_from([2, 30, 5000]))
def test_matches_are_equal_and_rise_on_both_sides(seed, kinds):
    random = Random(seed)
    old, new = ([random.randrange(kinds) for _ in range(random.randrange(400))] for _ in "ab")
    found = matches(old, new)
    assert all(old[i] == new[j] for i, j in found)
    assert all(a < c and b < d for (a, b), (c, d) in pairwise(found))


def test_only_the_changed_words_are_marked():
    assert changed("Today is Monday, and sunny.", "Today is Tuesday, and sunny.") == [
        ("removed", "Monday"),
        ("added", "Tuesday"),
    ]


def test_chinese_is_compared_by_characters_and_a_mask_as_a_whole():
    assert changed("今天是星期一。", "今天是星期二。") == [("removed", "一"), ("added", "二")]
    old, new = "[masked:key:0000aaaa]", "[masked:key:0000bbbb]"
    assert changed(f"the key is {old}", f"the key is {new}") == [("removed", old), ("added", new)]


def test_unrelated_lines_are_replaced_whole():
    old, new = "alpha beta, gamma delta", "one two three, four five"
    assert changed(old, new) == [("removed", old), ("added", new)]


def test_scattered_edits_in_a_huge_text_are_found_and_the_rest_is_folded():
    lines = [f"line {number} of the file\n" for number in range(100_000)]
    edited = [
        line.replace("file", "text") if n % 25_000 == 7 else line for n, line in enumerate(lines)
    ]
    pieces = compare_text("".join(lines), "".join(edited))
    assert spelled(pieces, "added") == "text" * 4
    assert len(spelled(pieces, "same")) < 1000


def test_one_edit_in_a_huge_line_is_found():
    half = "word " * 200_000
    assert changed(f"{half}old {half}", f"{half}new {half}") == [
        ("removed", "old"),
        ("added", "new"),
    ]


def test_a_huge_text_of_a_few_repeated_lines_is_compared():
    old, new = ("".join(Random(seed).choices(["a\n", "b\n"], k=30_000)) for seed in (1, 2))
    assert spelled(compare_text(old, new, context=None), "same", "added") == new


def test_a_clipped_piece_says_how_much_it_lacks():
    assert compare_text("", "abcdef", clip=2) == [{"op": "added", "text": "ab", "omitted": 4}]
