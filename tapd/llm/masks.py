"""The text that stands in a recording where a secret was."""

import re

MASK = re.compile(r"\[masked:(?P<kind>[a-z0-9-]+):(?P<fingerprint>[0-9a-f]{8})\]")


def mask(kind: str, fingerprint: str) -> str:
    return f"[masked:{kind}:{fingerprint}]"
