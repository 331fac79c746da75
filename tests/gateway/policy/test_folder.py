import asyncio
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.gateway.policy import watch_policies
from tapd.gateway.policy.folder import Broken, Folder
from tapd.gateway.policy.nodes import Mistake
from tapd.gateway.policy.rules import RuleFile, read_rules
from tests.support.policies import HINT, HOOKS, always


def load(tmp_path, text):
    (tmp_path / "a.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Folder(tmp_path).load()


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("has_jsx", "has_jxs", "3: unknown fact 'has_jxs'; did you mean has_jsx?"),
        ("inject_prompt", "inject", "6: unknown action 'inject'; did you mean inject_prompt?"),
        ("when", "whn", "2: unknown field 'whn'; did you mean when?"),
        ("weight", "temperature", "7: unknown action 'temperature'; did you mean set:"),
        ("weight: 0.9", "set: {temprature: 0}", "7: unknown parameter 'temprature'; did you mean"),
        ("weight: 0.9", "set: {stream: true}", "7: a rule cannot set stream"),
        ("0.9", "0,9", "7: expected a number"),
        ("0.9", "nan", "7: expected a number"),
        ("has_jsx: true", "has_jsx: ture", "3: expected true or false"),
        ("has_jsx: true", "has_jsx:true", "3: expected `name: value`"),
        ("has_jsx: true", "prompt: {matches: '('}", "3: not a regular expression"),
        ("has_jsx: true", "model: &a {not: *a}", "3: unknown operator 'not'"),
        ("    - imports", "\t- imports", "4: found a tab"),
        ("- name", "```yaml\n- name", "1: found character that cannot start any token (leave out"),
        ("weight: 0.9", "derive: has_code", "7: has_code comes from the request"),
        ("weight: 0.9", "set: {a: &a [*a]}", "7: deeper than 100"),
        ("weight: 0.9", "response_format: json", "7: unknown type of format 'json'; did you mean"),
        (
            "weight: 0.9",
            "response_format: {type: json_schema, json_schema: {schema: {type: 1}}}",
            "7: response_format",
        ),
        ("0.9\n", "0.9\n" + HOOKS, "8: the name 'hooks-not-classes' is taken, at a.yaml:1"),
        ("0.9", "1\n- {name: b, when: {p: no}, then: {derive: p}}", "8: p is derived, so"),
        pytest.param("0.9", "[" * 200_000, "7: ", id="deep"),
        pytest.param("0.9", "#" * 2**20, "1: the file is larger", id="large"),
    ],
)
def test_a_mistake_is_reported_with_its_line(tmp_path, old, new, problem):
    with pytest.raises(Broken) as raised:
        load(tmp_path, HOOKS.replace(old, new))
    assert f"a.yaml:{problem}" in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_is_saved(tmp_path, encoding, ending):
    text = f"{HOOKS}\n---\n{always('route: b')}---\n".replace("\n", ending)
    first, second = load(tmp_path, text.encode(encoding)).rules
    assert (first.then.prompts[0].text, second.line) == (HINT, 10)


def test_another_encoding_is_refused(tmp_path):
    with pytest.raises(Broken, match=r"a\.yaml:6: not text in UTF-8"):
        load(tmp_path, HOOKS.replace(HINT, "请使用函数组件").encode("gbk"))


PIECES = [HOOKS, always("route: a", "a"), always("route: b", "b"), "# note\n", "\n", "---\n"]
PIECES += ['- {name: q, when: [], then: {refuse: "x\n', '- y"}}\n', "  description: d\n"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), max_size=5))
def test_reading_only_what_changed_gives_what_reading_it_all_does(versions):
    def outcome(read, source):
        try:
            return [(rule.name, rule.line, rule.then) for rule in read(source.encode())]
        except Mistake as mistake:
            return mistake.line, str(mistake)

    file = RuleFile("a")
    for source in versions:
        assert outcome(file.read, source) == outcome(lambda all_: read_rules(all_, "a"), source)


def test_the_version_follows_the_text(tmp_path):
    versions = [load(tmp_path, text).version for text in (HOOKS, always("route: a"), HOOKS)]
    assert versions[0] == versions[2] != versions[1]


def test_every_kind_of_save_reloads_and_a_broken_one_keeps_the_last_good_set(tmp_path):
    folder = tmp_path / "later" / "policies"

    async def scenario():
        said = asyncio.Queue()
        async with watch_policies(folder, said.put_nowait, tmp_path) as policies:

            async def after(_):
                return await asyncio.wait_for(said.get(), 20), len(policies)

            assert not policies
            folder.mkdir(parents=True)
            (folder / ".#a.yaml").symlink_to("nobody")
            assert await after((folder / "a.yaml").write_text(HOOKS)) == (
                "Policies reloaded: 1 rule",
                1,
            )
            (draft := folder / "a.yaml.tmp").write_text(HOOKS + always("route: a"))
            assert (await after(draft.replace(folder / "a.yaml")))[1] == 2
            line, count = await after((folder / "B.YML").write_text("\n- name: [\n"))
            assert ("B.YML:3:" in line, count) == (True, 2)
            assert (await after((folder / "B.YML").write_text(always("route: b", "b"))))[1] == 3
            assert (await after((folder / "a.yaml").unlink()))[1] == 1
            assert (await after(shutil.rmtree(folder)))[1] == 0

    asyncio.run(scenario())
