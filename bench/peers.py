"""The other recording proxies: how to install them, and how to run each at its best."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tapd.bench.client import Client, Route
from tapd.bench.contenders import Contender, Setting
from tapd.bench.processes import HOST, Server
from tapd.bench.workloads import Call
from tapd.errors import TapdError

OUT = Path(__file__).resolve().parent / "out"

_COUNT_FLOWS = """
import sys
from mitmproxy.io import FlowReader
calls = 0
for flow in FlowReader(open(sys.argv[1], "rb")).stream():
    if flow.websocket:
        calls += sum(message.from_client for message in flow.websocket.messages)
    else:
        calls += bool(flow.request.raw_content and flow.response.raw_content)
print(calls)
"""


def install(name: str, *packages: str) -> Path:
    """The bin folder of a venv in bench/out/`name` that has the newest of `packages`.

    A venv that is there already is kept: delete it to update.
    """
    venv = OUT / name
    if not (venv / "installed").exists():
        print(f"Installing {', '.join(packages)} into {venv}", file=sys.stderr)
        subprocess.run([_recent_python(), "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", *packages], check=True)
        (venv / "installed").touch()
    return venv / "bin"


def proxy_peers(folder: Path | None = None) -> Path:
    """The bin folder with claude-tap and mitmproxy: `folder`, $TAPD_BENCH_PEERS, or our own."""
    if given := folder or os.environ.get("TAPD_BENCH_PEERS"):
        return Path(given).absolute()
    return install("peers", "claude-tap", "mitmproxy")


def versions(folder: Path, *packages: str) -> str:
    ask = f"from importlib.metadata import version as v; print(*map(v, {packages!r}))"
    found = subprocess.check_output([folder / "python", "-c", ask], text=True).split()
    return ", ".join(map(" ".join, zip(packages, found, strict=True)))


def _recent_python() -> str:
    """On an older Python, pip would quietly choose an old mitmproxy."""
    check = "import sys, ensurepip; sys.exit(sys.version_info < (3, 12))"
    names = ["python3", "python3.14", "python3.13", "python3.12"]
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob("versions/*/bin/python")
    for python in filter(None, [sys.executable, *map(shutil.which, names), *map(str, pyenv)]):
        if not subprocess.run([python, "-c", check], capture_output=True).returncode:
            return python
    raise TapdError("the peers need Python 3.12 or later. Install one, and put it on PATH.")


class ClaudeTap(Contender):
    name = "claude-tap"

    def __init__(self, folder: Path) -> None:
        self.command = [str(folder / "claude-tap")]

    def serve(self, setting: Setting) -> list[str]:
        return [*self.launch(setting, None), "--tap-no-launch", f"--tap-port={setting.port}"]

    def launch(self, setting: Setting, viewer_port: int | None) -> list[str]:
        return [
            *self.command,
            f"--tap-proxy-mode={'forward' if setting.forward else 'reverse'}",
            f"--tap-target={setting.provider.url}",
            f"--tap-host={HOST}",
            "--tap-no-open",
            f"--tap-live-port={viewer_port}" if viewer_port else "--tap-no-live",
        ]

    def view(self, port: int) -> list[str]:
        return [*self.command, "dashboard", "--tap-no-open", f"--tap-live-port={port}"]

    def certificate(self, setting: Setting) -> Path:
        return setting.home / ".claude-tap/ca.pem"

    def variables(self, setting: Setting) -> dict[str, str]:
        return super().variables(setting) | {"CLOUDTAP_DB": str(setting.store / "traces.sqlite3")}

    def record(self, setting: Setting, calls: Iterable[Call]) -> str:
        """Make `calls` a session of a new store, and return its id."""
        setting.store.mkdir(parents=True)
        with (
            Server(self.serve(setting), setting.port, setting.home, self.variables(setting)) as it,
            contextlib.closing(Client(Route(setting.port))) as client,
        ):
            for call in calls:
                setting.provider.answer_with(call.answer._replace(gap=0))
                client.time(call)
            it.catch_up()
        with contextlib.closing(sqlite3.connect(setting.store / "traces.sqlite3")) as database:
            return str(database.execute("SELECT session_id FROM records").fetchone()[0])

    def count_recorded(self, setting: Setting) -> int:
        with contextlib.closing(sqlite3.connect(setting.store / "traces.sqlite3")) as database:
            return int(database.execute("SELECT count(*) FROM records").fetchone()[0])


class Mitmproxy(Contender):
    name = "mitmproxy"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def serve(self, setting: Setting) -> list[str]:
        options = {
            "mode": "regular" if setting.forward else f"reverse:{setting.provider.url}",
            "listen_host": HOST,
            "listen_port": setting.port,
            "save_stream_file": setting.store / "flows",
            "stream_large_bodies": 1,  # else it holds a reply back until its end
            "store_streamed_bodies": "true",
        }
        if setting.forward:
            options["ssl_verify_upstream_trusted_ca"] = setting.provider.ca
        settings = [f"--set={name}={value}" for name, value in options.items()]
        return [str(self._folder / "mitmdump"), "--quiet", *settings]

    def certificate(self, setting: Setting) -> Path:
        return setting.home / ".mitmproxy/mitmproxy-ca-cert.pem"

    def count_recorded(self, setting: Setting) -> int:
        python, flows = self._folder / "python", setting.store / "flows"
        return int(subprocess.check_output([python, "-c", _COUNT_FLOWS, flows]))
