"""Undoes Content-Encoding piece by piece, with a cap on what a small input may grow to."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

MAX_CODINGS = 4


class CodingError(ValueError):
    pass


class TooLarge(CodingError):
    pass


class Decoder:
    """Decodes one body to at most `limit` bytes. Every method raises CodingError."""

    def __init__(self, content_encoding: str, limit: int) -> None:
        names = [name.strip() for name in content_encoding.lower().split(",")]
        names = [name for name in names if name not in ("", "identity")]
        if len(names) > MAX_CODINGS or not _CODINGS.keys() >= set(names):
            raise CodingError(f"the content coding {content_encoding[:80]!r} is not supported")
        self._stages = [_CODINGS[name](limit) for name in reversed(names)] or [_Identity(limit)]

    def decode(self, data: bytes) -> bytes:
        for stage in self._stages:
            data = stage.decode(data) if data else b""
        return data

    @property
    def complete(self) -> bool:
        """Whether the body could end here. No library raises for one that is cut short."""
        return all(stage.complete for stage in self._stages)


class _Stage(ABC):
    complete = True

    def __init__(self, limit: int) -> None:
        self._limit = self._room = limit

    @abstractmethod
    def decode(self, data: bytes) -> bytes: ...

    def _counted(self, output: bytes) -> bytes:
        self._room -= len(output)
        if self._room < 0:
            raise TooLarge(f"the body is longer than {self._limit:,} bytes once decoded")
        return output


class _Identity(_Stage):
    def decode(self, data: bytes) -> bytes:
        return self._counted(data)


class _Members(_Stage):
    """A coding whose body may be several compressed members, one after the other."""

    _greatest_ratio = 1032
    _error: type[Exception] = zlib.error
    _member: Any

    @abstractmethod
    def _open(self, first_byte: int) -> Any:
        """A decompression object like zlib's."""

    def decode(self, data: bytes) -> bytes:
        output = []
        at = 0
        while at < len(data):
            if self.complete:
                self._member = self._open(data[at])
            # zstandard takes no cap, so it is given little more than could fill the room left.
            piece = data[at : at + min(max(self._room // self._greatest_ratio, 256), 2**14)]
            try:
                output.append(self._counted(self._member.decompress(piece)))
            except self._error as error:
                raise CodingError(f"the compressed body is damaged: {error}") from error
            self.complete = self._member.eof
            at += len(piece) - len(self._member.unused_data)
        return b"".join(output)


class _Gzip(_Members):
    def _open(self, first_byte: int) -> Any:
        return zlib.decompressobj(16 + zlib.MAX_WBITS)


class _Deflate(_Members):
    def _open(self, first_byte: int) -> Any:
        # Some senders leave out the zlib wrapper (RFC 9110 §8.4.1.2). Its first byte, read as
        # bare deflate, would be a stored block with a padding bit set, which no encoder writes.
        wrapped = first_byte & 0x0F == zlib.DEFLATED
        return zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)


class _Zstd(_Members):
    _greatest_ratio = 2**15

    def __init__(self, limit: int) -> None:
        import zstandard

        super().__init__(limit)
        self._error = zstandard.ZstdError
        self._context = zstandard.ZstdDecompressor()

    def _open(self, first_byte: int) -> Any:
        return self._context.decompressobj()


class _Brotli(_Stage):
    def __init__(self, limit: int) -> None:
        import brotli

        super().__init__(limit)
        self._error: type[Exception] = brotli.error
        self._stream = brotli.Decompressor()

    def decode(self, data: bytes) -> bytes:
        output = []
        try:
            # One call may leave output behind, even with all of its input taken.
            while piece := self._stream.process(data, output_buffer_limit=self._room + 1):
                output.append(self._counted(piece))
                data = b""
        except self._error as error:
            raise CodingError(f"the compressed body is damaged: {error}") from error
        self.complete = self._stream.is_finished()
        return b"".join(output)


_CODINGS: dict[str, Callable[[int], _Stage]] = {
    "gzip": _Gzip,
    "x-gzip": _Gzip,
    "deflate": _Deflate,
    "zstd": _Zstd,
    "br": _Brotli,
}
