"""Runs the real `tapd` command, in pipes or at a terminal, beside a small provider."""

import os
import select
import subprocess
import sys
from contextlib import closing

from tapd.store.history import Store
from tests.support.provider import Provider

TAPD = [sys.executable, "-m", "tapd"]

REPLY = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-4-5",
    "content": [{"type": "text", "text": "hello"}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 7, "output_tokens": 3},
}

# Defines call(base), which makes one model call as an SDK would.
CLIENT = """
import json, os, sys, urllib.request
def call(base):
    body = {"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "hi"}]}
    request = urllib.request.Request(
        base + "/v1/messages", json.dumps(body).encode(), {"content-type": "application/json"})
    return json.load(urllib.request.urlopen(request))["content"][0]["text"]
"""


def python(script):
    return [sys.executable, "-S", "-u", "-c", script]


def tapd(*words, env=None, **options):
    environment = {**os.environ, **(env or {})}
    options = {"capture_output": True, "text": True, "timeout": 60, **options}
    return subprocess.run([*TAPD, *map(str, words)], env=environment, check=False, **options)


def last_session():
    with closing(Store()) as store:
        return store.sessions(1)[0]


def turns():
    """The last session's turns, each with its reply's text as the summary."""
    with closing(Store()) as store:
        stored = store.session("last").turns()
        return [turn.row._replace(summary=turn.reply and turn.reply.text) for turn in stored]


def provider(tls=None):
    """A provider that says hello to every call."""
    return closing(Provider(REPLY, tls))


class Terminal:
    """An interactive bash on a pseudo-terminal."""

    def __init__(self):
        self.master, slave = os.openpty()
        take_terminal = (
            "import os; os.login_tty(0); os.execvp('bash', 'bash --norc --noprofile -i'.split())"
        )
        environment = {**os.environ, "PS1": "<prompt>", "TERM": "dumb", "HISTFILE": os.devnull}
        self.shell = subprocess.Popen(python(take_terminal), stdin=slave, env=environment)
        os.close(slave)
        self._unread = ""
        self.expect("<prompt>")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Wait for `text`, and return what came before it."""
        while text not in self._unread:
            assert select.select([self.master], [], [], 20)[0], f"{text!r} not in {self._unread!r}"
            self._unread += os.read(self.master, 65536).decode(errors="replace")
        before, _, self._unread = self._unread.partition(text)
        return before

    def close(self):
        os.close(self.master)
        self.shell.wait(20)
