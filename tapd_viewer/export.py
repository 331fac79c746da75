"""One session as one HTML file: the viewer's page, with the answers in it."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from html import escape
from typing import BinaryIO

from tapd.errors import TapdError
from tapd.llm.dialect import MALFORMED
from tapd.llm.jsontext import Json
from tapd.store.history import Store
from tapd.store.segment import Damaged
from tapd.store.session import Session
from tapd_viewer import assets
from tapd_viewer.answers.reading import Reading
from tapd_viewer.packing import Pack
from tapd_viewer.questions import OF_EXCHANGE, OF_SESSION, OF_TURN


def write_html(store: Store, session: Session, out: BinaryIO) -> None:
    # The events are apart, so that they are not inflated before they are looked at.
    packs = {"answers": Pack(), "events": Pack()}
    for key, answer in _questions(Reading(store, session, clip=None)):
        pack = packs["events" if key.startswith("events/") else "answers"]
        try:
            pack.add(key, answer())
        except (TapdError, *MALFORMED) as error:  # one bad turn must not cost the rest
            pack.add(key, {"refusal": str(error)})

    styles, script = assets.styles(), assets.script()
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(styles)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    head = f'<meta http-equiv="Content-Security-Policy" content="{policy}"><style>{styles}</style>'
    data = "".join(
        f'<script type="application/octet-stream" id="{name}" data-session="{escape(session.id)}">'
        f"{b64encode(pack.finish()).decode()}</script>"
        for name, pack in packs.items()
    )
    out.write(assets.document(head, f'{data}<script type="module">{script}</script>').encode())


def _questions(reading: Reading) -> Iterator[tuple[str, Callable[[], Json]]]:
    for name, of_session in OF_SESSION.items():
        yield f"{name}/0/0", partial(of_session, reading, {})
    for turn in map(reading.opened, reading.session.rows()):
        try:
            attempts = len(turn.attempts)
        except Damaged:
            attempts = 0
        for attempt in range(attempts + 1):
            for name, of_turn in (OF_EXCHANGE if attempt else OF_TURN | OF_EXCHANGE).items():
                key = f"{name}/{turn.row.number}/{attempt}"
                yield key, partial(of_turn, reading, turn, {"attempt": str(attempt)})


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
