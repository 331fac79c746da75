import json

from tapd.llm.dialect import Memo
from tapd.llm.dialects import dialect_named
from tapd.llm.model import Text
from tests.support.policies import always, engine
from tests.support.shared import SHARED, needs_shared


@needs_shared
def test_real_requests_get_the_text_once_and_keep_every_other_block(api):
    def others(request):
        blocks = dialect_named(api).read_request("", request, Memo()).blocks()
        return [block for block in blocks if not isinstance(block, Text)]

    files = list((SHARED / "corpus" / api).glob("*.request.json"))
    assert files
    for file in files:
        request = json.loads(file.read_bytes())
        request.pop("previous_response_id", None)
        changed = engine(always("inject_prompt: A-HINT")).decide(api, request, "", Memo()).request
        assert json.dumps(changed).count("A-HINT") == 1, file.name
        assert others(changed) == others(request), file.name
