"""Build tapd.pyz: tapd and everything it needs, in one file that runs on a bare Python.

The file is a small zip: the code in boot/, a list of contents, and layers. A layer is itself a zip
(a wheel, our packages, or the bytecode of either), so targets share the layers that they have in
common, and the interpreter has a short directory to read at each start.
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("build.py: Python 3.11 or later is needed, for example: python3.11 zipapp/build.py")

import argparse
import hashlib
import importlib.util
import io
import itertools
import marshal
import tempfile
import tomllib
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE / "boot")]

from tapd_boot import CONTENTS, this_target  # noqa: E402
from wheels import PLATFORMS, BuildError, download, python_with_pip  # noqa: E402

RELEASED_PLATFORMS = [name for name in PLATFORMS if not name.startswith("musl")]
RELEASED_PYTHONS = ["3.11", "3.12", "3.13"]
THIS_PLATFORM, _, THIS_PYTHON = this_target().rpartition("-")

Files = dict[str, bytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--platform", action="append", choices=PLATFORMS, help="repeatable; default: this one")
    add("--python", action="append", metavar="3.N", help="repeatable; default: this one")
    add("--all", action="store_true", help="Linux and macOS, x86-64 and Arm, Python 3.11 to 3.13")
    add("--project", type=Path, default=HERE.parent, help="the folder with pyproject.toml")
    add("-o", "--output", type=Path, help="default: dist/tapd.pyz in the project")
    options = parser.parse_args()
    platforms = options.platform or (RELEASED_PLATFORMS if options.all else [THIS_PLATFORM])
    pythons = options.python or (RELEASED_PYTHONS if options.all else [THIS_PYTHON])
    output = options.output or options.project / "dist/tapd.pyz"
    try:
        build(options.project, sorted(set(itertools.product(platforms, pythons))), output)
    except (BuildError, OSError) as error:
        sys.exit(f"build.py: {error}")
    size = output.stat().st_size / 1e6
    print(f"{output}: {size:.1f} MB, for {', '.join(platforms)} with Python {', '.join(pythons)}")


def build(project: Path, targets: list[tuple[str, str]], output: Path) -> None:
    for platform, python in targets:
        if platform not in PLATFORMS or not python.removeprefix("3.").isdigit():
            raise BuildError(
                f"there is no zipapp for {platform} with Python {python}. Choose a target with "
                "--platform and --python, or install with: pip install ."
            )
    settings = tomllib.loads((project / "pyproject.toml").read_text("utf-8-sig"))
    packages = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    ours = {"tapd.zip": zipped(package_files(project, packages))}
    members = boot_files()
    contents = []
    for (platform, python), wheels in fetch(settings["project"]["dependencies"], targets).items():
        layers = ours | wheels
        if python == THIS_PYTHON:  # other Pythons compile each module when they first import it
            for name, layer in list(layers.items()):
                compiled = f"{name}.bytecode.zip"
                layers[compiled] = members.get(compiled) or zipped(bytecode_of(layer))
        members |= layers
        digest = hashlib.sha256(b"".join(layers.values())).hexdigest()[:16]
        largest_first = sorted(layers, key=lambda name: -len(members[name]))
        contents.append(" ".join([f"{platform}-{python}", digest, *largest_first]))
    members[CONTENTS] = "\n".join(contents).encode()
    write_executable(output, zipped(members, zipfile.ZIP_STORED, b"#!/usr/bin/env python3\n"))


def fetch(needs: list[str], targets: list[tuple[str, str]]) -> dict[tuple[str, str], Files]:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(4) as pool:
        pip = python_with_pip(Path(scratch, "venv"))

        def wheels_for(target: tuple[str, str]) -> Files:
            wheels = download(pip, needs, *target, into=Path(scratch, *target))
            return {wheel.name: wheel.read_bytes() for wheel in wheels}

        return dict(zip(targets, pool.map(wheels_for, targets), strict=True))


def package_files(project: Path, packages: list[str]) -> Files:
    files = {"LICENSE": (project / "LICENSE").read_bytes()}
    for package in packages:
        for path in sorted((project / package).rglob("*")):
            name = path.relative_to(project)
            junk = any(part.startswith((".", "__pycache__", "node_modules")) for part in name.parts)
            if path.is_file() and not junk:
                files[name.as_posix()] = path.read_bytes()
    return files


def boot_files() -> Files:
    """The interpreter takes a .pyc of its own version from a zip, and otherwise the .py."""
    sources = {path.name: path.read_bytes() for path in sorted((HERE / "boot").glob("*.py"))}
    return sources | {f"{name}c": pyc(name, source) for name, source in sources.items()}


def bytecode_of(layer: bytes) -> Files:
    with zipfile.ZipFile(io.BytesIO(layer)) as archive:
        return {
            f"{path.parent}/__pycache__/{path.stem}.{sys.implementation.cache_tag}.pyc": pyc(
                str(path), archive.read(str(path))
            )
            for path in map(Path, archive.namelist())
            if path.suffix == ".py"
        }


def pyc(name: str, source: bytes) -> bytes:
    """Bytecode that is never checked against its source (PEP 552): neither of them changes."""
    with warnings.catch_warnings(action="ignore"):
        code = compile(source, name, "exec", dont_inherit=True, optimize=0)
    head = importlib.util.MAGIC_NUMBER + b"\1\0\0\0" + importlib.util.source_hash(source)
    return head + marshal.dumps(code)


def zipped(files: Files, method: int = zipfile.ZIP_DEFLATED, prefix: bytes = b"") -> bytes:
    """A zip without dates, so that the same files give the same bytes."""
    buffer = io.BytesIO()
    buffer.write(prefix)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def write_executable(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.partial")
    draft.write_bytes(data)
    draft.chmod(0o755)
    draft.replace(path)


if __name__ == "__main__":
    main()
