"""Decides where each request goes, and whether it is recorded."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from tapd.errors import TapdError
from tapd.wire.http import ProtocolError, RequestHead
from tapd.wire.origin import Origin, parse_url

_PATTERN = re.compile(r"(?:\[([0-9a-f:.]+)\]|([-\w.*?]+))(?::([0-9]{1,5}))?|([0-9a-f:]+)", re.ASCII)
_ENDPOINT = re.compile(r"(/v[0-9]\w*)(?:/messages|/responses|/chat/completions)?\Z")


Route = tuple[Origin, bytes, bool]  # where to, the head in origin form, and whether to record


class Routes:
    """`intercept` holds host globs, each with an optional port.

    In reverse mode a path under one of `mounts` loses that prefix and goes to the mount's URL.
    Any other goes to `target`.
    """

    def __init__(
        self,
        intercept: Iterable[str] = (),
        target: str | None = None,
        mounts: Mapping[str, str] | None = None,
    ) -> None:
        self._mounts = {path.rstrip("/"): _Target(url) for path, url in (mounts or {}).items()}
        self._patterns = [_read_pattern(pattern) for pattern in intercept]
        self._target = _Target(target) if target else None
        self._verdicts: dict[Origin, bool] = {}

    @property
    def may_use_tls(self) -> bool:
        targets = [self._target, *self._mounts.values()]
        return any(not target or target.origin.scheme == "https" for target in targets)

    def intercepts(self, origin: Origin) -> bool:
        if origin not in self._verdicts:
            if len(self._verdicts) > 1024:
                self._verdicts.clear()
            host = origin.host.removesuffix(".")
            self._verdicts[origin] = any(
                port in (None, origin.port) and fnmatchcase(host, glob)
                for glob, port in self._patterns
            )
        return self._verdicts[origin]

    def route(self, head: RequestHead) -> Route:
        """Raises ProtocolError for a request that names no destination."""
        if not head.target.startswith("/"):
            origin, host, path = parse_url(head.target)
            return origin, head.redirected(path, host), self.intercepts(origin)
        target, path = self._target, head.target
        for prefix, mounted in self._mounts.items():
            if path.startswith(prefix) and path[len(prefix) :][:1] in ("", "/", "?"):
                target, path = mounted, path[len(prefix) :]
                break
        if not target:
            raise ProtocolError("this is a proxy: set HTTPS_PROXY, or start it with --target URL")
        return target.origin, head.redirected(target.join(path), target.host), True


class _Target:
    def __init__(self, url: str) -> None:
        try:
            self.origin, _, path = parse_url(url.strip())
        except ProtocolError as error:
            raise TapdError(f"the target cannot be used: {error}") from error
        if not re.fullmatch(r"[!-~]+", path):
            raise TapdError("the target cannot be used: percent-encode its path")
        self.host = self.origin.authority
        path, _, self._query = path.partition("?")
        self._base, versioned = _ENDPOINT.subn(r"\1", path.rstrip("/"))
        # Clients differ in whether their base URL holds the version, so both may bring it.
        starts = [slash.start() for slash in re.finditer("/", self._base)] if versioned else []
        self._overlaps = [self._base[start:] + "/" for start in starts]

    def join(self, target: str) -> str:
        for overlap in self._overlaps:
            if target.startswith(overlap):
                target = target[len(overlap) - 1 :]
                break
        if self._query and self._query not in target:
            target += ("&" if "?" in target else "?") + self._query
        path = self._base + target
        return path if path.startswith("/") else f"/{path}"


def _read_pattern(pattern: str) -> tuple[str, int | None]:
    text = pattern.strip().lower()
    if "://" in text:  # people paste their base URL
        text = text.partition("://")[2].partition("/")[0]
    if not (match := _PATTERN.fullmatch(text)):
        raise TapdError(f"cannot intercept {pattern!r}: write HOST, *.HOST or HOST:PORT")
    host = match[1] or match[2] or match[4]
    return host.removesuffix("."), int(match[3]) if match[3] else None
