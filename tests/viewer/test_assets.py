import re

import orjson
import pytest

from tapd_viewer import assets

SOURCE = "\n".join(assets.modules().values())
ENGLISH = set(re.findall(r'\bt\(\s*"([^"]*)"', SOURCE))


@pytest.mark.parametrize("path", sorted(assets.PAGE.glob("languages/*.json")), ids=lambda p: p.stem)
def test_a_language_has_every_text_and_only_those_with_their_values(path):
    translations = orjson.loads(path.read_bytes())
    assert {key for key in translations if key[0] != "~"} == ENGLISH | {"English"}
    for english, translation in translations.items():
        assert set(re.findall(r"\{\w+\}", translation)) == set(re.findall(r"\{\w+\}", english))


def test_every_module_is_reached_and_can_be_joined_into_one_script():
    files = {path.relative_to(assets.PAGE).as_posix() for path in assets.PAGE.rglob("*.js")}
    assert files - set(assets.modules()) == {"core/types.js"}
    assert not re.search(r"(?im)^(import|export) |</script|<!--", assets.script())
