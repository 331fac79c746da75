import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from tapd.cli.policy import policy
from tapd.errors import TapdError
from tapd.gateway.policy.facts import KINDS
from tapd.gateway.policy.folder import Folder
from tests.support.policies import ASK, ASK_WITH_HINT, HINT, HOOKS, always, user

MANUAL = Path(__file__).parents[2] / "docs" / "policies.md"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("LC_ALL", "LC_MESSAGES", "LANG", "LANGUAGE"):
        monkeypatch.delenv(name, raising=False)


def run(*words, **how):
    return CliRunner().invoke(policy, words, catch_exceptions=False, **how)


def write(text):
    Path("policies").mkdir(exist_ok=True)
    Path("policies/mine.yaml").write_text(text)


def asking(prompt):
    return json.dumps({"model": "m", "messages": [user(prompt)]})


@pytest.mark.parametrize(
    ("variables", "is_chinese"),
    [({}, False), ({"LANG": "zh_CN.UTF-8"}, True), ({"LANG": "zh_CN", "LC_ALL": "en_GB"}, False)],
)
def test_init_writes_five_good_files_in_the_language_of_the_locale(variables, is_chinese):
    run("init", env=variables)
    texts = [path.read_text("utf-8") for path in Path("policies").iterdir()]
    assert [text.isascii() for text in texts] == [not is_chinese] * 5
    assert run("check").stdout == "11 rules in 5 files, and no mistakes.\n"


def test_init_keeps_the_users_files():
    run("init", "mine")
    Path("mine/react.yaml").write_text("# mine")
    assert "Kept your mine/react.yaml" in run("init", "mine").stdout
    assert Path("mine/react.yaml").read_text() == "# mine"


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    ("prompt", "names"),
    [
        ("Hello", []),
        (ASK, ["function-components", "react-code"]),
        (
            "```py\nimport sqlite3\ndef f(): <CURSOR>\n```",
            ["python-types", "safe-queries", "short-completions"],
        ),
        ("```py test_a.py\nimport pytest\n```", ["pytest-style", "focused-tests"]),
        ("-----BEGIN PRIVATE" + " KEY-----\n" + "A" * 64, ["no-private-keys"]),
    ],
)
def test_the_starters_match_what_they_are_for(language, prompt, names):
    run("init", "--language", language)
    found = json.loads(run("explain", "-", "--json", input=asking(prompt)).stdout)
    assert [rule["name"] for rule in found["rules"] if rule["matched"]] == names


def test_check_lists_the_mistake_in_each_file():
    write(HOOKS.replace("weight", "wieght"))
    Path("policies/other.yml").write_text("- just text")
    result = run("check")
    assert result.exit_code == 1
    assert result.stderr.splitlines() == [
        "policies/mine.yaml:7: unknown action 'wieght'; did you mean weight?",
        "policies/other.yml:1: expected a rule, with `name`, `when` and `then`",
    ]


def test_a_missing_folder_does_not_pass_the_check():
    with pytest.raises(TapdError, match="tapd policy init"):
        run("check")


def test_explain_shows_facts_reasons_and_the_diff():
    write(
        HOOKS
        + "- {name: py, when: {language: python}, then: {refuse: true}}\n"
        + always("route: a, weight: 1", "heavy")
        + always("route: b", "light")
    )
    shown = run("explain", "-", input=asking(ASK).encode("utf-16")).stdout
    assert "has_jsx is true; imports_react is true" in shown
    assert 'language is "javascript", and the rule wants "python"' in shown
    assert "model goes to heavy (weight 1 against 0.5)" in shown
    assert f"+ {HINT}" in shown


def test_explain_reads_an_exported_record():
    write(HOOKS)
    record = {"request": {"path": "/v1/messages", "body": json.loads(asking(ASK))}}
    found = json.loads(run("explain", "-", "--json", input=json.dumps(record)).stdout)
    assert (found["api"], found["request"]["messages"]) == ("anthropic", [user(ASK_WITH_HINT)])


@pytest.mark.parametrize("text", ["", "{", "[]", "{}", '{"messages": [1]}', "[" * 9999])
def test_explain_says_when_a_file_is_no_request(text):
    write(HOOKS)
    with pytest.raises(TapdError, match=r"JSON|request"):
        run("explain", "-", input=text)


def test_the_manual_names_every_fact_and_its_examples_load():
    manual = MANUAL.read_text("utf-8")
    assert [name for name in KINDS if f"`{name}`" not in manual] == []
    write("".join(part.partition("```")[0] for part in manual.split("```yaml\n")[1:]))
    assert len(Folder(Path("policies")).load().rules) == manual.count("\n- name: ")
