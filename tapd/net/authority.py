"""The local CA and its leaves, kept on disk so that most runs never need `cryptography`.

A key shares one file with its certificate, under a line that says when to renew them, so a
single rename replaces all three.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tapd.errors import TapdError
from tapd.files import locked, write_whole
from tapd.python import call_apart

if TYPE_CHECKING:
    from ssl import SSLContext

_MAKER = "tapd.net.certificates"
_DAY = 24 * 3600
AUTHORITY_LIFE = 3650 * _DAY
LEAF_LIFE = 90 * _DAY
_MARGIN = 7 * _DAY
_BEGIN, _END = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----\n"


class Authority:
    def __init__(self, folder: Path) -> None:
        self._folder = Path(folder)
        self._contexts: dict[tuple[str, ...], tuple[SSLContext, float]] = {}

    @cached_property
    def certificate_path(self) -> Path:
        """The CA's certificate alone, for clients to trust."""
        path, certificate = self._folder / "ca.pem", _certificate_of(self._authority)
        if _read(path) != certificate:
            with self._writing():
                write_whole(path, certificate, 0o644)
        return path

    def loaded_context(self, *names: str) -> "SSLContext | None":
        """What `server_context` would return, if that takes no work."""
        context, renewal = self._contexts.get(names, (None, 0))
        return context if time.time() < renewal else None

    def server_context(self, *names: str) -> "SSLContext":
        """A context that serves HTTP/1.1 under these host names or IP addresses."""
        if context := self.loaded_context(*names):
            return context
        import hashlib

        name = hashlib.sha256(self._authority + " ".join(names).encode()).hexdigest()[:32]
        path = self._folder / "leaves" / f"{name}.pem"
        leaf = _read(path)
        if _is_fresh(leaf, LEAF_LIFE):
            with suppress(OSError):  # a damaged leaf is made again
                context = _load(leaf)
        if not context:
            leaf = self._make_leaf(names)
            context = _load(leaf)
            with suppress(TapdError), self._writing():  # a full disk must not cost a call
                path.parent.mkdir(0o700, exist_ok=True)
                write_whole(path, leaf)
        self._contexts[names] = context, _renewal(leaf)
        return context

    @cached_property
    def _authority(self) -> bytes:
        path = self._folder / "ca-key.pem"
        if not _is_fresh(authority := _read(path)):
            with self._writing():
                if not _is_fresh(authority := _read(path)):  # another run may have been first
                    now = time.time()
                    expires = now + AUTHORITY_LIFE
                    authority = _dated(call_apart(_MAKER, "make_authority", now, expires), expires)
                    write_whole(path, authority)
        return authority

    def _make_leaf(self, names: tuple[str, ...]) -> bytes:
        now = time.time()
        try:
            leaf = call_apart(_MAKER, "make_leaf", self._authority, names, now, now + LEAF_LIFE)
        except ChildProcessError as error:
            raise TapdError(
                f"cannot make a certificate for {names[0]}: if the CA is damaged, delete "
                f"{self._folder} for a new one"
            ) from error
        return _dated(leaf, now + LEAF_LIFE)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with locked(self._folder):
                yield
        except OSError as error:
            raise TapdError(
                f"cannot write the CA in {self._folder}: {error.strerror or error}"
            ) from error


def _dated(pem: bytes, expires: float) -> bytes:
    return b"renew at %d\n%b" % (expires - _MARGIN, pem)


def _renewal(pem: bytes) -> int:
    seconds = pem.partition(b"\n")[0].removeprefix(b"renew at ")
    return int(seconds) if seconds.isdigit() else 0


def _is_fresh(pem: bytes, life: float = float("inf")) -> bool:
    """More than its `life` left means that it was made under a clock that ran ahead."""
    return _BEGIN in pem and pem.endswith(_END) and 0 < _renewal(pem) - time.time() < life


def _certificate_of(pem: bytes) -> bytes:
    return pem[pem.index(_BEGIN) :]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise TapdError(f"cannot read {path}: {error.strerror}") from error


def _load(leaf: bytes) -> "SSLContext":
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    with _as_path(leaf) as certificate, _as_path(leaf) as key:
        context.load_cert_chain(certificate, key)
    return context


@contextmanager
def _as_path(data: bytes) -> Iterator[str]:
    """`ssl` loads keys only by path. A pipe has one, and needs no disk."""
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(data[:8192])
        yield f"/dev/fd/{reading}"
