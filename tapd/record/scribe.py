"""Turns calls into a session's records. The recorder and the importers both write through it."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tapd.llm.dialect import MALFORMED, Memo
from tapd.llm.jsontext import JsonObject
from tapd.llm.model import Conversation, Reply
from tapd.llm.prices import is_subscription
from tapd.record.answer import Answer, Masked, mask_cut
from tapd.record.contexts import Contexts, Earlier
from tapd.record.headlines import prompt_of, reply_headline
from tapd.record.masking import Masker
from tapd.record.novelty import Novelty
from tapd.record.outcome import outcome_of
from tapd.record.pricing import Bill, Pricing
from tapd.record.sorting import is_vendor, route_of
from tapd.record.splitting import Splitter
from tapd.record.threads import Threads
from tapd.store import home
from tapd.store.body import Body, Piece
from tapd.store.exchange import Headers, read_request
from tapd.store.words import document
from tapd.store.writer import SessionWriter

MAX_ASIDE_REQUEST = 16 * 2**10
MAX_ASIDE_RESPONSE = 2**20


class Sent(NamedTuple):
    """A request, not yet masked."""

    time: float
    method: str
    origin: str
    path: str
    headers: Headers
    body: bytes | Body  # without its content coding; the pieces of a `Body` are masked already
    transport: str = "http"
    lacks: Sequence[str] = ()


class Call:
    """A request that is stored. Its response goes into `answer`, and then to `Scribe.finish`."""

    number: int | None = None  # of its turn
    request_at: int | None = None
    response_at: int | None = None
    model = ""
    context: tuple[Body, JsonObject, int] | None = None
    reply: Reply | None = None
    shown = 0  # bytes of the answer that readers can see

    def __init__(self, sent: Sent, *, upstream: bool) -> None:
        self.sent = sent  # until it is stored
        self.upstream = upstream
        self.route = route_of(sent.method, sent.path)
        self.answer = Answer(self.route.dialect, sent.time)


class Scribe:
    """A full disk costs records and raises nothing: `close` returns what was lost."""

    def __init__(self, root: Path, session_id: str, about: JsonObject) -> None:
        """Open a new session, or continue one. Raises OSError or TapdError if it cannot."""
        home.prepare(root)
        self.masker = Masker(home.read_or_create(root / "fingerprint.key", os.urandom(32)))
        command = self.masker.fragments([f"{word} " for word in about.get("command", ())])
        about = about | {"command": [word.removesuffix(" ") for word in command]}
        self.writer = SessionWriter(root, session_id, about)
        self.losses: Counter[str] = Counter()
        self._splitter = Splitter(self.masker)
        self._memo, self._memo_age = Memo(), 0
        self._novelty = Novelty()
        self._threads = Threads(self.writer.threads)
        self._contexts = Contexts(root, session_id, self.writer.flush)
        self._pricing = Pricing(root)
        self._unpriced: list[tuple[int, Bill]] = []

    def begin(self, sent: Sent, *, upstream: bool = False) -> Call:
        """Store a request. One that the gateway sent `upstream` goes into its caller's turn."""
        call = Call(sent, upstream=upstream)
        with suppress(OSError):  # `finish` tries again
            self._store_request(call)
        return call

    def show(self, call: Call) -> None:
        """Let other processes read a reply that is still coming in."""
        if call.number and call.shown < call.answer.size:
            call.shown = call.answer.size
            with suppress(OSError):
                self.writer.show_reply(call.number, call.answer.live_blocks(self.masker))

    def finish(
        self,
        call: Call,
        time: float,
        error: str = "",
        *,
        trace: JsonObject | None = None,
        attempts: Sequence[Call] = (),
        keys: Sequence[str] = (),
    ) -> None:
        """Store a response. `error` is why it stopped short; `keys` are for `Store.turns_with`."""
        try:
            if call.request_at is None:
                self._store_request(call)
            masked = call.answer.end(self.masker, cut=bool(error), signs_in=not call.route.dialect)
            call.reply = masked.reply
            if masked.reply and masked.reply.id and masked.message and call.context:
                body, request, size = call.context
                earlier = Earlier(call.number, body, request, masked.message, size)
                self._contexts.remember(masked.reply.id, earlier)
            fields = self._response_fields(call, masked, time, error)
            if call.number:
                fields |= self._turn_fields(call, attempts, trace, keys)
                self._threads.settle(call.number, call.reply, fields["state"] != "complete")
            self._store_response(call, fields, masked)
        except OSError as failure:
            if not call.route.is_aside:
                self.losses[f"could not be stored: {failure.strerror}"] += 1

    @property
    def awaits_prices(self) -> bool:
        return bool(self._unpriced)

    def add_prices(self, *, wait: bool = False) -> None:
        """Store the costs that were not known when their turns ended."""
        with suppress(OSError):
            while self._unpriced and self._pricing.is_ready(self._unpriced[-1][1], wait=wait):
                number, bill = self._unpriced[-1]
                if (cost := self._pricing.cost(bill)) is not None:
                    self.writer.add_cost(number, cost)
                self._unpriced.pop()

    def close(self) -> list[str]:
        self.add_prices(wait=True)
        problems = describe(self.losses) + [self._pricing.problem] * bool(self._pricing.problem)
        with suppress(OSError):  # every record is in the segment, or counted as lost
            self.writer.close(problems)
        return problems

    def _store_request(self, call: Call) -> None:
        sent, dialect = call.sent, call.route.dialect
        headers = self.masker.headers(sent.headers)
        path, lacks = self.masker.target(sent.path), list(sent.lacks)
        bodies, request, is_turn = self._read_body(call, lacks)
        earlier = None
        if dialect and request is not None:
            with suppress(*MALFORMED):
                is_turn = is_turn and not dialect.is_warm_up(request)
                if reply_id := dialect.continues(request):
                    if earlier := self._contexts.find(reply_id):
                        request = dialect.rebuild(earlier.request, earlier.message, request)
                        bodies.append(Body.of(request, [earlier.body, *bodies]))
                    else:
                        lacks.append(f"the earlier context: reply {reply_id} was not recorded")
            if not call.upstream:
                call.context = bodies[-1], request, sum(len(p.data) for p in bodies[-1].pieces())
        if self._memo_age != self._splitter.sweeps:
            self._memo, self._memo_age = Memo(), self._splitter.sweeps

        fields: JsonObject = {"time": sent.time, "method": sent.method, "origin": sent.origin}
        fields |= {"path": path, "headers": headers, "transport": sent.transport}
        fields |= _present(protocol=dialect and dialect.name, lacks=lacks)
        fresh = {piece for body in bodies for piece in body.pieces() if not piece.place}
        if is_turn:
            conversation = read_request(dialect, path, request, self._memo)
            call.model = conversation.model if conversation else _stated_model(request)
            new = bodies[-1].only(fresh).parse() if conversation else None
            news = self._novelty.sift(read_request(dialect, path, new, self._memo))
            number = self.writer.turns + 1
            fields |= self._place(number, headers, request, conversation, earlier)
            fields |= _present(model=call.model[:200], repeats=news.repeats)
            if conversation:
                fields |= _present(prompt=prompt_of(conversation, news.digests))
            call.request_at = self.writer.add_request(fields, bodies, news.document)
            call.number = number
            self._novelty.add(news.digests)
        else:
            call.model = _stated_model(request)
            call.request_at = self.writer.add_request(fields, bodies)
            for piece in () if call.upstream else fresh:
                piece.place = None  # so that it is new to the first turn that carries it
        call.sent = sent._replace(body=b"")

    def _read_body(
        self, call: Call, lacks: list[str]
    ) -> tuple[list[Body], JsonObject | None, bool]:
        """The masked body unless it is empty, its value, and whether the call may be a turn."""
        data, route = call.sent.body, call.route
        is_turn = not (route.is_aside or call.upstream)
        if isinstance(data, Body):
            return [data], data.parse(), is_turn
        if is_turn and not route.dialect and is_vendor(call.sent.origin):
            is_turn = b'"model"' in data
        if not (is_turn or route.dialect or route.counts_tokens) and len(data) > MAX_ASIDE_REQUEST:
            lacks.append(f"the request's {len(data):,} bytes: it is not a model call")
            data = b""
        if not data:
            return [], None, is_turn
        if not (route.dialect or route.counts_tokens):
            data = self.masker.sign_in(data)
        body = (
            Body.whole(Piece(mask_cut(self.masker, data))) if lacks else self._splitter.split(data)
        )
        return [body], body.parse(), is_turn

    def _place(
        self,
        number: int,
        headers: Headers,
        request: JsonObject | None,
        conversation: Conversation | None,
        earlier: Earlier | None,
    ) -> JsonObject:
        named = {name.lower(): value for name, value in headers}
        place = self._threads.place(number, named, request, conversation, earlier and earlier.turn)
        return {"turn": number, **_present(**place._asdict())}

    def _response_fields(self, call: Call, masked: Masked, time: float, error: str) -> JsonObject:
        answer = call.answer
        state, error = outcome_of(answer, masked, error)
        token_ms = answer.first_token_ms if answer.streamed else answer.first_byte_ms
        return {
            "request": call.request_at,
            "headers": self.masker.headers(answer.headers),
            "content_type": self.masker.text(answer.content_type),
            "state": state,
            "status": answer.status,
            "head_ms": answer.head_ms,
            "ttft_ms": token_ms if answer.streamed or state == "complete" else None,
            "duration_ms": answer.elapsed_ms(time),
            **_present(error=self.masker.text(error), lacks=answer.lacks),
            **_present(aside=not (call.number or call.upstream), event_ms=answer.event_gaps),
        }

    def _turn_fields(
        self, call: Call, attempts: Sequence[Call], trace: JsonObject | None, keys: Sequence[str]
    ) -> JsonObject:
        assert call.number
        stored = [(each.request_at, each.response_at) for each in attempts if each.request_at]
        fields = {"turn": call.number, **_present(trace=trace, attempts=stored, keys=keys)}
        if call.reply:
            with suppress(*MALFORMED):
                self._novelty.add(block.digest for block in call.reply.blocks)
                fields |= _present(stop=call.reply.stop, **reply_headline(call.reply))
            fields |= _present(keys=[*keys, call.reply.id] if call.reply.id else keys)
        served = attempts[-1] if attempts else call
        if reply := served.reply:
            fields |= _present(model=(reply.model or served.model)[:200], usage=reply.usage)
        # An answer that the gateway refused, and asked for again, is paid for all the same.
        charges = tuple(
            charge for each in attempts or [call] if each.reply for charge in each.reply.bill
        )
        if trace and trace.get("cache_hit"):
            fields["cost_usd"] = 0.0
        elif charges:
            sent = served.sent
            bill = Bill(served.model, sent.origin, charges, sent.time)
            host = sent.origin.partition("://")[2]
            fields |= _present(subscription=is_subscription(host, sent.path, dict(sent.headers)))
            if self._pricing.is_ready(bill):
                fields["cost_usd"] = self._pricing.cost(bill)
            else:
                self._unpriced.append((call.number, bill))
        return fields

    def _store_response(self, call: Call, fields: JsonObject, masked: Masked) -> None:
        body, text = masked.body, ""
        if call.number and masked.reply:
            text = document(masked.reply.blocks)
        if fields.get("aside") and len(body) > MAX_ASIDE_RESPONSE:
            lack = f"the response's {len(body):,} bytes: it is not a model call"
            fields, body = fields | {"lacks": [lack], "event_ms": []}, b""
        call.response_at = self.writer.add_response(fields, body, text)


def describe(losses: Counter[str]) -> list[str]:
    return [f"{count:,} call{'s' * (count > 1)} {what}" for what, count in losses.items()]


def _present(**fields: object) -> JsonObject:
    return {name: value for name, value in fields.items() if value}


def _stated_model(request: JsonObject | None) -> str:
    model = request.get("model") if request else None
    return model if type(model) is str else ""
