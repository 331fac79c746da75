import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.agents.settings import SettingsFile

URL = "https://llm.example/v1"
FILE = SettingsFile("", urls=("a.*.url", "URL"), environment="")
WRITTEN = {
    "plain.json": f'{{\n"a": [{{"url": "{URL}"}}]\n}}\n',
    "comments.json": f'// mine\n{{"a": {{"b": {{"url": "{URL}",}}}}}}\n',
    "config.toml": f'# mine\n[a.b]\nurl = "{URL}"\n',
    "config.yaml": f"a:\n  - url: {URL}\n",
    ".env": f"# mine\nan odd line\nexport URL='{URL}'\n",
}


@pytest.mark.parametrize("name", WRITTEN)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, mark, newline):
    (tmp_path / name).write_text(mark + "\n" + WRITTEN[name], "utf-8", newline=newline)
    assert FILE.load(tmp_path / name).texts(*FILE.urls) == [URL]


@pytest.mark.parametrize("suffix", [".json", ".toml", ".yaml", ".env"])
@given(st.text("{}[]\"':=,.-*&!\n\0 aURL1", max_size=30))
def test_any_text_is_either_read_or_given_a_problem(suffix, text):
    document = FILE.parse("given", text, suffix)
    assert not (document.problem and (document.texts(*FILE.urls) or document.variables()))


def test_a_pipe_in_a_files_place_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.json")
    assert "not a regular file" in FILE.load(tmp_path / "pipe.json").problem


def test_a_relative_path_is_sought_upwards_and_a_variable_moves_a_home(tmp_path):
    (project := tmp_path / "repo" / "src").mkdir(parents=True)
    (wanted := tmp_path / "repo" / "only-here.json").write_text("{}")
    for path in ("only-here.json", "{ITS_HOME:~/.it}/only-here.json"):
        found = SettingsFile(path).read({"ITS_HOME": str(wanted.parent)}, project)
        assert [document.origin for document in found] == [str(wanted)]
