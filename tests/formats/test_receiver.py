import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from tapd.errors import TapdError
from tapd.formats.exports import otlp
from tests.support.agents import Agent
from tests.support.formats import records, run


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status, answer = self.server.answers.pop(0) if self.server.answers else (200, b"")
        if status == 200:
            request = ExportTraceServiceRequest.FromString(body)
            self.server.spans += request.resource_spans[0].scope_spans[0].spans
        self.server.seen.append((self.path, self.headers["authorization"]))
        self.send_response(status)
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Agent() as agent:
        agent.step()
        agent.answer()
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.answers, server.spans, server.seen = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_span_arrives_once_in_batches_though_the_receiver_is_busy(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20abc")
    monkeypatch.setattr(otlp, "_BATCH_BYTES", 2000)
    receiver.answers.append((503, b""))
    assert run("export", "last", "--endpoint", receiver.url).stderr == "Sent 2 turns.\n"
    batches = [each["resourceSpans"][0]["scopeSpans"][0]["spans"] for each in records("otlp")]
    written = [span["spanId"] for spans in batches for span in spans]
    assert [span.span_id.hex() for span in receiver.spans] == written
    assert receiver.seen == [("/v1/traces", "Basic abc")] * 3


REJECTION = ExportTraceServiceResponse(
    partial_success={"rejected_spans": 2, "error_message": "old"}
)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, b"no"), "answered 401 no; give its key"),
        ((200, REJECTION.SerializeToString()), "rejected 2 spans: old"),
        ((200, b"<html>Sign in</html>"), "a web page"),
    ],
)
def test_spans_that_were_not_taken_are_an_error(receiver, answer, message):
    receiver.answers.append(answer)
    with pytest.raises(TapdError, match=message):
        run("export", "last", "--endpoint", receiver.url)
