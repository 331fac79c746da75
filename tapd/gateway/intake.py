"""From the bytes that a caller sent to a request that can be routed."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager

from tapd.gateway.decision import Decision, Policies
from tapd.gateway.passage import Incoming
from tapd.gateway.resent import Resent
from tapd.llm.dialect import MALFORMED
from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.writing.failures import Failure, bad_field
from tapd.wire.coding import CodingError, Decoder, TooLarge
from tapd.wire.http import RequestHead


def decoded(head: RequestHead, body: bytes, limit: int) -> bytes:
    coding = head.get("content-encoding")
    try:
        return Decoder(coding, limit).decode(body) if coding else body
    except CodingError as error:
        raise Failure(413 if isinstance(error, TooLarge) else 400, str(error)) from error


def parse(resent: Resent, protocol: str, caller: str, head: RequestHead, raw: bytes) -> Incoming:
    try:
        request, memo = resent.parse(raw.removeprefix(BOM_UTF8))
    except ValueError as error:
        raise Failure(400, f"the body is not valid JSON: {error}") from error
    if type(request) is not dict:
        raise Failure(400, "the body must be a JSON object")
    if type(request.get("model")) is not str or not request["model"]:
        raise bad_field("model", "the name of a model is required")
    if protocol != "openai_responses" and type(request.get("messages")) is not list:
        raise bad_field("messages", "a list of messages is required")
    return Incoming(protocol, caller, head, raw, request, memo, raw.startswith(b"{"))


def decide(policies: Policies, incoming: Incoming) -> Decision:
    """Put `incoming` before the policies, and change it as they say."""
    with reading_request():
        request = incoming.request
        decision = policies.decide(incoming.protocol, request, incoming.caller, incoming.memo)
    if decision.request is not request:
        incoming.request, incoming.is_as_received = decision.request, False
        incoming.has_policys_format = _format(decision.request) != _format(request)
    return decision


def _format(request: JsonObject) -> Json:
    match request:
        case {"output_config": {"format": output_format}}:
            return output_format
    return None


def refusal(decision: Decision) -> Failure:
    return Failure(403, decision.refusal or "refused by a policy", "policy_refusal")


@contextmanager
def reading_request() -> Iterator[None]:
    """A request of the wrong shape is the caller's fault."""
    try:
        yield
    except MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        message = f"the messages or tools do not have the shape that this API asks for: {cause}"
        raise Failure(400, message) from error
