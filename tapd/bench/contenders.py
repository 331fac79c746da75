"""The proxies that are measured, and how to run each. bench/peers.py adds other projects'."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tapd.bench.processes import HOST
from tapd.bench.provider import Provider
from tapd.net.authority import Authority
from tapd.python import python_calling
from tapd.store.history import Store


class Setting(NamedTuple):
    home: Path  # the contender's own, and empty at first
    port: int
    provider: Provider  # one with TLS calls for forward mode; a plain one, for reverse mode

    @property
    def forward(self) -> bool:
        return self.provider.ca is not None

    @property
    def store(self) -> Path:
        return self.home / "store"


class Contender:
    name: str
    records = True

    def serve(self, setting: Setting) -> list[str]:
        """The command that runs it as a proxy in front of the provider."""
        raise NotImplementedError

    def certificate(self, setting: Setting) -> Path:
        """The CA that a client must trust in forward mode."""
        raise NotImplementedError

    def variables(self, setting: Setting) -> dict[str, str]:
        return {"SSL_CERT_FILE": str(setting.provider.ca)} if setting.forward else {}

    def view(self, port: int) -> list[str] | None:
        """The command that serves its viewer in the foreground."""
        return None

    def launch(self, setting: Setting, viewer_port: int | None) -> list[str] | None:
        """The command that records the `claude` on PATH, with the viewer on that port, if any."""
        return None

    def count_recorded(self, setting: Setting) -> int:
        """How many calls it kept, once it has stopped."""
        raise NotImplementedError

    def stored_bytes(self, setting: Setting) -> int:
        files = (path for path in setting.store.rglob("*") if path.is_file())
        certificates = setting.store / "ca"
        return sum(path.stat().st_size for path in files if certificates not in path.parents)


class BareRelay(Contender):
    name = "bare relay"
    records = False

    def serve(self, setting: Setting) -> list[str]:
        arguments = [setting.port, setting.provider.port, setting.provider.ca_folder or ""]
        return [*python_calling("tapd.bench.bare_relay", "main"), *map(str, arguments)]

    def certificate(self, setting: Setting) -> Path:
        assert setting.provider.ca
        return setting.provider.ca


class Tapd(Contender):
    name = "tapd"

    def __init__(self, command: Sequence[str] = ()) -> None:
        """`command` stands for `tapd`; the default runs the code that is running now."""
        self.command = list(command or python_calling("tapd.cli", "main"))

    def serve(self, setting: Setting) -> list[str]:
        mode = ["--intercept", HOST] if setting.forward else ["--target", setting.provider.url]
        # With a child, as most people run it: that takes one more process than `tapd proxy`.
        child = ["--", "sleep", "86400"]
        return [*self.command, "--no-viewer", "--port", str(setting.port), *mode, *child]

    def certificate(self, setting: Setting) -> Path:
        return Authority(setting.store / "ca").certificate_path

    def variables(self, setting: Setting) -> dict[str, str]:
        return super().variables(setting) | {"TAPD_HOME": str(setting.store)}

    def view(self, port: int) -> list[str]:
        return [*self.command, "view", "--no-open", "--port", str(port)]

    def launch(self, setting: Setting, viewer_port: int | None) -> list[str]:
        mode = "forward" if setting.forward else "reverse"
        viewer = "--no-open" if viewer_port else "--no-viewer"  # it finds a running one by itself
        return [*self.command, "--mode", mode, viewer, "--", "claude"]

    def count_recorded(self, setting: Setting) -> int:
        with closing(Store(setting.store)) as store:
            store.refresh()
            return len(store.select_turns("state = 'complete' AND protocol IS NOT NULL"))
