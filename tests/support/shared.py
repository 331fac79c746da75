"""Real exchanges and agents, which live beside the checkout and are not part of it."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
SAMPLES = SHARED / "claude-tap-samples"
AGENTS = ["claude", "codex", "gemini", "opencode", "pi", "qwen"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
needs_agents = [
    needs_shared,
    pytest.mark.skipif(not os.environ.get("AGENTS_DIR"), reason="AGENTS_DIR is not set"),
    pytest.mark.timeout(600),
]
