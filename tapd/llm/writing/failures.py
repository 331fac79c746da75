"""An error, read from either vendor and written in either vendor's shape."""

import re
from dataclasses import dataclass, field

from tapd.llm.dialects.reading import read_error
from tapd.llm.jsontext import Json, JsonObject

_ANTHROPIC_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_STATUSES = {name: status for status, name in _ANTHROPIC_TYPES.items()} | {
    "insufficient_quota": 402,
    "rate_limit_exceeded": 429,
    "context_length_exceeded": 400,
}
# Claude Code compacts its history on this wording, and Codex on the code.
_TOO_LONG, _TOO_LONG_CODE = "prompt is too long", "context_length_exceeded"
_MEANS_TOO_LONG = re.compile(rf"{_TOO_LONG}|maximum context length|exceeds the available context")


@dataclass(eq=False)
class Failure(Exception):
    status: int  # as Anthropic has it: 529 when overloaded, 402 when out of credit
    message: str
    code: str | None = None
    param: str | None = None
    type: str | None = None  # where the one that goes with the status says too little
    headers: list[tuple[str, str]] = field(default_factory=list)

    def __str__(self) -> str:
        return self.message

    def status_for(self, protocol: str) -> int:
        if protocol == "anthropic":
            return 529 if self.status == 503 else self.status
        return {529: 503, 402: 429}.get(self.status, self.status)

    def body_for(self, protocol: str) -> JsonObject:
        status = self.status_for("anthropic")
        general = "invalid_request_error" if status < 500 else "api_error"
        kind = self.type or _ANTHROPIC_TYPES.get(status, general)
        message, code = self.message, self.code
        if protocol == "anthropic":
            if code == _TOO_LONG_CODE and _TOO_LONG not in message:
                message = f"{_TOO_LONG}: {message}"
            details = {"details": {"error_code": code}} if code else {}
            return {"type": "error", "error": {"type": kind, "message": message, **details}}
        if status == 402:
            kind = code = "insufficient_quota"
        elif status == 413:
            kind = general
        elif status == 429:
            code = code or "rate_limit_exceeded"
        return {"error": {"message": message, "type": kind, "param": self.param, "code": code}}


def bad_field(name: str, why: str) -> Failure:
    return Failure(400, f"{name}: {why}", param=name)


def no_counterpart(name: str, what: str) -> Failure:
    """For a field that would change the answer if it were left out."""
    message = f"{name}: {what} has no counterpart in the upstream's API"
    return Failure(400, message, "unsupported_parameter", name)


def read_failure(status: int | None, body: Json) -> Failure:
    """The failure that an error `body` tells of. Inside a stream there is no `status`."""
    if type(body) is list and body:  # Google's compatible endpoint
        body = body[0]
    if type(body) is not dict:
        return Failure(status or 500, str(body))
    error = body["error"] if type(body.get("error")) is dict else body
    said = error.get("message") or error.get("error")
    message = said if type(said) is str else read_error(body) or str(body)
    code, param = error.get("code"), error.get("param")
    named = _STATUSES.get(str(code)) or _STATUSES.get(str(error.get("type")))
    if named == 402 or not status:
        status = named or (code if type(code) is int and 400 <= code < 600 else 500)
    if _MEANS_TOO_LONG.search(message):
        code = _TOO_LONG_CODE
    return Failure(
        status, message, code if type(code) is str else None, param if type(param) is str else None
    )
