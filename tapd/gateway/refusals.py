"""An upstream's error response, and whether to try again after it."""

from dataclasses import dataclass, field

from tapd.gateway.upstream import Answer
from tapd.llm.jsontext import JsonObject, loads
from tapd.llm.writing.failures import Failure, read_failure

MAX_PAUSE = 10.0  # seconds; an upstream that asks for longer has its answer passed on
_MAX_TEXT = 500


@dataclass(eq=False)
class _Verbatim(Failure):
    """From an upstream that speaks the caller's API, so it is passed on as it is."""

    body: JsonObject = field(default_factory=dict)

    def status_for(self, protocol: str) -> int:
        return self.status

    def body_for(self, protocol: str) -> JsonObject:
        return self.body


async def failure_of(answer: Answer, *, verbatim: bool) -> Failure:
    raw = await answer.read()
    try:
        body = loads(raw)
    except ValueError:
        body = f"the upstream answered {answer.status}: {raw[:_MAX_TEXT].decode(errors='replace')}"
    failure = read_failure(answer.status if answer.status >= 400 else 502, body)
    if verbatim and answer.status >= 400 and type(body) is dict and type(body.get("error")) is dict:
        failure = _Verbatim(answer.status, failure.message, body=body)
    failure.headers = answer.headers_for_caller()
    return failure


def is_worth_retrying(failure: Failure) -> bool:
    """A call that timed out may still be running, and billed, so it is not sent again."""
    if failure.code == "upstream_timeout" or ("x-should-retry", "false") in failure.headers:
        return False
    return failure.status >= 500 and retry_after(failure) <= MAX_PAUSE


def retry_after(failure: Failure) -> float:
    seconds = dict(failure.headers).get("retry-after", "")
    return float(seconds) if seconds.isdecimal() else 0
