from urllib.parse import urlsplit

import orjson

from tapd.store.history import Store
from tapd_viewer.api import Desk
from tapd_viewer.questions import OF_EXCHANGE, OF_SESSION, OF_TURN
from tests.support.recording import Planter
from tests.support.shared import SHARED, needs_shared


def plant_corpus(root):
    """Returns the session, and what each of its turns should say."""
    expected = []
    with Planter(root) as planted:
        for path in sorted(SHARED.glob("corpus/*/*.meta.json")):
            meta, name = orjson.loads(path.read_bytes()), path.name.removesuffix("meta.json")
            [request], [response] = (
                path.parent.glob(f"{name}{part}.*") for part in ("request", "response")
            )
            url = urlsplit(meta["url"])
            call = planted.begin(request.read_bytes(), url.path, origin=f"https://{url.netloc}")
            call.answer.begin(meta["status"], [("content-type", meta["content_type"])], planted.now)
            call.answer.receive(response.read_bytes(), planted.now)
            planted.scribe.finish(call, planted.now)
            expected += [meta.get("expect") or {}] * bool(call.number)
    return Store(root).session(planted.id), expected


@needs_shared
def test_every_question_has_an_answer_for_real_exchanges_of_every_api(store):
    (session, expected), desk = plant_corpus(store), Desk(store)
    for name in OF_SESSION:
        assert desk.answer(name, {"session": session.id})
    for row, wanted in zip(session.rows(), expected, strict=True):
        query = {"session": session.id, "turn": str(row.number)}
        answers = {name: desk.answer(name, query) for name in OF_TURN | OF_EXCHANGE}
        reply = orjson.loads(answers["news"])["reply"]
        text = "".join(block["text"] for block in reply if block["type"] == "text")
        assert text == (wanted.get("text") or text)
