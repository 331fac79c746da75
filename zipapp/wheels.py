"""Fetch the wheels that a target needs, whichever platform and Python the build runs on."""

import importlib.util
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tapd_unpack import OLDEST_GLIBC


class BuildError(Exception):
    """The build cannot go on. The message gives the cause, then the fix."""


@dataclass(frozen=True)
class Platform:
    system: str
    machine: str
    wheel_tags: tuple[str, ...]


def glibc(machine: str) -> Platform:
    tags = [f"manylinux_2_{minor}_{machine}" for minor in range(OLDEST_GLIBC[1], 4, -1)]
    return Platform("Linux", machine, (*tags, f"manylinux2014_{machine}"))


def musl(machine: str) -> Platform:
    return Platform("Linux", machine, (f"musllinux_1_2_{machine}", f"musllinux_1_1_{machine}"))


def macos(machine: str) -> Platform:
    return Platform("Darwin", machine, (f"macosx_12_0_{machine}",))  # pip adds the older ones


PLATFORMS = {
    "linux-x86_64": glibc("x86_64"),
    "linux-arm64": glibc("aarch64"),
    "macos-x86_64": macos("x86_64"),
    "macos-arm64": macos("arm64"),
    "musl-x86_64": musl("x86_64"),
    "musl-arm64": musl("aarch64"),
}

# pip's --platform and --python-version choose among wheels, but it still judges environment
# markers by the interpreter that runs it. This gives it the target's values.
PIP_FOR_TARGET = """
import json, runpy, sys
from pip._vendor.packaging import markers
target = {**markers.default_environment(), **json.loads(sys.argv.pop(1))}
markers.default_environment = target.copy
runpy.run_module("pip", run_name="__main__")
"""


def python_with_pip(scratch: Path) -> str:
    if importlib.util.find_spec("pip"):
        return sys.executable
    made = subprocess.run([sys.executable, "-m", "venv", scratch], capture_output=True)
    if made.returncode:
        raise BuildError(
            "this Python has neither pip nor ensurepip. Install one; on Debian and Ubuntu: "
            "apt install python3-venv"
        )
    return str(scratch / "bin/python")


def download(pip: str, needs: list[str], platform: str, python: str, into: Path) -> list[Path]:
    """Return the wheels of `needs`, and of all that they need, for one platform and Python."""
    target = PLATFORMS[platform]
    markers = {
        "sys_platform": target.system.lower(),
        "platform_system": target.system,
        "platform_machine": target.machine,
        "python_version": python,
        "python_full_version": f"{python}.0",
        "implementation_version": f"{python}.0",
    }
    command = [pip, "-c", PIP_FOR_TARGET, json.dumps(markers), "download", "--quiet"]
    command += ["--disable-pip-version-check", "--only-binary=:all:", f"--dest={into}"]
    command += ["--implementation=cp", f"--python-version={python}"]
    command += [f"--platform={tag}" for tag in target.wheel_tags]
    if needs and subprocess.run([*command, *needs]).returncode:
        raise BuildError(f"pip could not fetch the wheels for {platform}, Python {python}")
    return sorted(into.glob("*.whl"))
