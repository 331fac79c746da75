import json

import pytest

from tapd_viewer.answers.edits import edits_in

PATCH = """*** Begin Patch
*** Update File: a.py
@@ def f():
 keep
-old
+new
@@
-gone
*** Add File: b.py
+fresh
*** Delete File: c.py
*** End Patch"""


def sides(arguments):
    def side(pieces, without):
        return "".join(piece["text"] for piece in pieces if piece["op"] != without)

    edits = edits_in(arguments)
    return [(e["path"], side(e["pieces"], "added"), side(e["pieces"], "removed")) for e in edits]


@pytest.mark.parametrize(
    "arguments",
    [
        {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = 2"},
        {"command": "str_replace", "path": "a.py", "old_str": "x = 1", "new_str": "x = 2"},
        {"filePath": "a.py", "oldString": "x = 1", "newString": "x = 2"},
        {"path": "a.py", "edits": [{"oldText": "x = 1", "newText": "x = 2"}, "junk"]},
    ],
)
def test_each_agents_replacement_is_an_edit(arguments):
    assert sides(arguments) == [("a.py", "x = 1", "x = 2")]


@pytest.mark.parametrize(
    "arguments",
    [
        PATCH,
        {"input": PATCH},
        {"cmd": f"apply_patch <<EOF\n{PATCH}\nEOF"},
        f"await tools.apply_patch({json.dumps(PATCH)})",
    ],
)
def test_a_patch_is_an_edit_for_each_hunk(arguments):
    assert sides(arguments) == [
        ("a.py", "keep\nold\n", "keep\nnew\n"),
        ("a.py", "gone\n", ""),
        ("b.py", "", "fresh\n"),
        ("c.py", "", ""),
    ]


@pytest.mark.parametrize(
    "arguments", [None, "ls", [1], {"old_string": 1, "new_string": 2}, {"edits": 3}, PATCH[:16]]
)
def test_other_arguments_are_no_edit(arguments):
    assert edits_in(arguments) == []
