"""The first run of a build: unpack it into a private cache, or say why that cannot be done."""

import contextlib
import io
import os
import shutil
import sys
import tempfile
import time
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

from tapd_boot import ARCHIVE, cache_folders, is_private

OLDEST_GLIBC = (2, 28)
KEPT_UNUSED = 60 * 24 * 3600  # seconds; far longer than a run lasts


def unpack(layers: list[str], name: str) -> str:
    """Return a folder called `name` that holds every layer. It appears whole or not at all."""
    refusals = []
    require_glibc()
    for folder in cache_folders():
        site = os.path.join(folder, name)
        try:
            prepare(folder)
            forget_unused(folder)
            fill(site, layers)
        except OSError as error:
            refusals.append(f"{folder}: {error.strerror or error}")
        except (zipfile.BadZipFile, zlib.error) as error:
            sys.exit(f"tapd: {ARCHIVE} is damaged ({error}). Download or build it again.")
        else:
            return site
    sys.exit(
        f"tapd: there is nowhere to unpack {ARCHIVE} ({'; '.join(refusals)}). "
        "Set XDG_CACHE_HOME to a folder that you can write to."
    )


def prepare(folder: str) -> None:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    if not is_private(folder):
        raise PermissionError("other users can reach it")
    if os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0):
        raise PermissionError("it is mounted noexec")


def forget_unused(folder: str) -> None:
    """Each build takes about 100 MB, and nothing else would remove an old one."""
    for entry in list(os.scandir(folder)):
        with contextlib.suppress(OSError):  # another first run may be doing the same
            if entry.stat().st_mtime < time.time() - KEPT_UNUSED:
                aside = tempfile.mkdtemp(prefix=".removing-", dir=folder)
                os.rename(entry.path, aside)  # so that no run finds half of it
                shutil.rmtree(aside)


def fill(site: str, layers: list[str]) -> None:
    draft = tempfile.mkdtemp(prefix=".unpacking-", dir=os.path.dirname(site))
    try:
        # Inflating and writing both release the GIL, so threads share the work.
        with zipfile.ZipFile(ARCHIVE) as archive, ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda layer: extract(archive.read(layer), draft), layers))
        os.rename(draft, site)
    except OSError:
        if not os.path.isdir(site):  # else another first run won the race, with the same files
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def extract(layer: bytes, folder: str) -> None:
    with zipfile.ZipFile(io.BytesIO(layer)) as archive:
        files = [name for name in archive.namelist() if not name.endswith("/")]
        for parent in {os.path.dirname(name) for name in files}:
            os.makedirs(os.path.join(folder, parent), exist_ok=True)
        for name in files:
            with open(os.path.join(folder, name), "wb") as file:
                file.write(archive.read(name))


def require_glibc() -> None:
    if "CS_GNU_LIBC_VERSION" not in os.confstr_names:
        return
    import platform

    library, version = platform.libc_ver()
    if library == "glibc" and tuple(map(int, version.split(".")[:2])) < OLDEST_GLIBC:
        sys.exit(
            f"tapd: this file needs glibc {OLDEST_GLIBC[0]}.{OLDEST_GLIBC[1]} or later, and this "
            f"system has {version}. In a checkout of tapd, run: {sys.executable} -m pip install ."
        )


def wrong_target(target: str, built_for: list[str]) -> str:
    """Say what to do on a platform or Python that this file holds nothing for."""
    if sys.platform == "win32":
        return "tapd: Linux or macOS is needed. On Windows, run tapd and the agent inside WSL."
    platform = target.rpartition("-")[0]
    pythons = [built.rpartition("-")[2] for built in built_for if built.startswith(platform + "-")]
    advice = [f"Run it as: python{pythons[-1]} {ARCHIVE}"] if pythons else []
    advice.append(
        f"To make one for this Python, run in a checkout of tapd: {sys.executable} zipapp/build.py"
    )
    cause = f"tapd: this file was built for {', '.join(built_for)}, and this is {target}."
    return "\n".join([cause, *advice])
