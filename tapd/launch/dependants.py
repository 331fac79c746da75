"""Finds the programs that still hold the proxy's address in their environment."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress


def has_dependants(address: str, besides: set[int]) -> bool:
    held = re.compile(rb"(?:^|[\0 ])\w+=%b(?!\d)" % re.escape(address.encode()))
    return any(
        pid not in besides and address.encode() in text and held.search(text)
        for pid, text in _environments()
    )


def _environments() -> Iterator[tuple[int, bytes]]:
    if os.path.exists("/proc/self/environ"):
        for name in filter(str.isdigit, reversed(os.listdir("/proc"))):  # the newest first
            with suppress(OSError), open(f"/proc/{name}/environ", "rb") as file:
                yield int(name), file.read()
        return
    import subprocess

    listing = subprocess.run(
        ["/bin/ps", "-xEww", "-o", "pid=,command="], capture_output=True, env={}, check=False
    )
    for pid, text in re.findall(rb"(?m)^ *(\d+) (.*)", listing.stdout):
        yield int(pid), text
