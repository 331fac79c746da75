"""Turns calls into a session's records. The recorder and the importers both write through it."""

import getpass
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tapd.files import read_or_create
from tapd.llm.dialect import MALFORMED
from tapd.llm.jsontext import JsonObject, PastLimit
from tapd.llm.prices import is_subscription
from tapd.record.answer import Masked
from tapd.record.call import Call, Sent, present
from tapd.record.contexts import Contexts
from tapd.record.headlines import reply_headline
from tapd.record.intake import Intake
from tapd.record.keepsake import Keepsake
from tapd.record.masking import Masker
from tapd.record.outcome import outcome_of
from tapd.record.pricing import Bill, Pricing
from tapd.store import home
from tapd.store.session import Turn
from tapd.store.words import document
from tapd.store.writer import SessionWriter
from tapd.units import counted

__all__ = ["Call", "Scribe", "Sent", "describe", "whose"]

MAX_ASIDE_RESPONSE = 2**20

_FAULTS = (*MALFORMED, ArithmeticError, MemoryError)  # these cost a body, and not its record


class Scribe:
    """A full disk costs records and raises nothing: `close` returns what was lost."""

    def __init__(
        self, root: Path, session_id: str, about: JsonObject, keepsake: Keepsake | None = None
    ) -> None:
        """Open a new session, or continue one. Raises OSError or TapdError if it cannot."""
        home.prepare(root)
        self.masker = Masker(read_or_create(root / "fingerprint.key", os.urandom(32)), keepsake)
        command = self.masker.fragments([f"{word} " for word in about.get("command", ())])
        about = about | {"command": [word.removesuffix(" ") for word in command]}
        self.writer = SessionWriter(root, session_id, about)
        self.losses: Counter[str] = Counter()
        contexts = Contexts(root, session_id, self.writer.flush)
        self._intake = Intake(self.writer, self.masker, contexts)
        self._pricing = Pricing(root)
        self._unpriced: list[tuple[int, Bill]] = []

    def recall(self, turns: Iterable[Turn]) -> None:
        """Before adding to a session, take in its `turns`, so that their threads go on."""
        self._intake.recall(turns)

    def begin(self, sent: Sent, *, upstream: bool = False) -> Call:
        """Store a request. One that the gateway sent `upstream` goes into its caller's turn."""
        call = Call(sent, upstream=upstream)
        with suppress(OSError):  # `finish` tries again
            self._store_request(call)
        return call

    def show(self, call: Call) -> bool:
        """Let other processes read a reply that is still coming in. True if it has grown."""
        if not (call.number and call.shown < call.answer.size):
            return False
        call.shown = call.answer.size
        with suppress(OSError, *_FAULTS):
            self.writer.show_reply(call.number, call.answer.live_blocks(self.masker))
        return True

    def finish(
        self,
        call: Call,
        time: float,
        error: str = "",
        *,
        trace: JsonObject | None = None,
        attempts: Sequence[Call] = (),
        keys: Sequence[str] = (),
        stated: Mapping[str, object] = {},
    ) -> None:
        """Store a response. `error` is why it stopped short; `keys` are for `Store.turns_with`.

        `stated` are fields of the record that an import knows, and that are not worked out again.
        """

        def store() -> None:
            masked = call.answer.end(self.masker, cut=bool(error), signs_in=not call.route.dialect)
            call.reply = masked.reply
            fields = self._response_fields(call, masked, time, error)
            if call.number:
                fields |= self._turn_fields(call, attempts, trace, keys)
                fields |= {} if "cost_usd" in stated else self._cost_fields(call, attempts, trace)
                fields |= stated
            self._intake.settle(call, masked, failed=fields["state"] != "complete")
            self._store_response(call, fields, masked)

        try:
            if call.request_at is None:
                self._store_request(call)
            try:
                store()
            except _FAULTS as fault:
                call.answer = call.answer.emptied(self._count(fault))
                store()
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
        try:
            self._intake.store(call)
        except _FAULTS as fault:
            lacks = [*call.sent.lacks, f"the request's body: {self._count(fault)}"]
            call.sent = call.sent._replace(body=b"", context=b"", lacks=lacks)
            self._intake.store(call)

    def _count(self, fault: Exception) -> str:
        is_limit = isinstance(fault, PastLimit)
        reason = str(fault) if is_limit else f"tapd failed on it ({type(fault).__name__})"
        self.losses[f"lost a body: {reason}"] += 1
        return reason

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
            **present(error=self.masker.text(error), lacks=answer.lacks),
            **present(aside=not (call.number or call.upstream), event_ms=answer.event_gaps),
        }

    def _turn_fields(
        self, call: Call, attempts: Sequence[Call], trace: JsonObject | None, keys: Sequence[str]
    ) -> JsonObject:
        assert call.number
        stored = [(each.request_at, each.response_at) for each in attempts if each.request_at]
        fields = {"turn": call.number, **present(trace=trace, attempts=stored, keys=keys)}
        if call.reply:
            with suppress(*MALFORMED):
                fields |= present(stop=call.reply.stop, **reply_headline(call.reply))
            fields |= present(keys=[*keys, call.reply.id] if call.reply.id else keys)
        served = attempts[-1] if attempts else call
        if reply := served.reply:
            fields |= present(model=(reply.model or served.model)[:200], usage=reply.usage)
        return fields

    def _cost_fields(
        self, call: Call, attempts: Sequence[Call], trace: JsonObject | None
    ) -> JsonObject:
        assert call.number
        fields: JsonObject = {}
        served = attempts[-1] if attempts else call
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
            fields |= present(subscription=is_subscription(host, sent.path, dict(sent.headers)))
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


def whose() -> JsonObject:
    """The user and the machine, for a session's `about`."""
    with suppress(KeyError, OSError):
        return {"host": os.uname().nodename, "user": getpass.getuser()}
    return {}


def describe(losses: Counter[str]) -> list[str]:
    return [f"{counted(count, 'call')} {what}" for what, count in losses.items()]
