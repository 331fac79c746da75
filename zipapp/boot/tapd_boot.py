"""Run tapd from an unpacked copy of this archive, since native modules do not import from a zip.

This runs at every start, so it imports only what the interpreter has already loaded.
"""

import os
import sys

ARCHIVE = os.path.dirname(__file__)
CONTENTS = "contents.txt"  # a line for each target: its name, its build's hash, its layers


def main() -> None:
    builds = read_contents()
    target = this_target()
    if target not in builds:
        from tapd_unpack import wrong_target

        sys.exit(wrong_target(target, list(builds)))
    digest, *layers = builds[target]
    name = f"{target}-{digest}"
    site = find_unpacked(name)
    if site is None:
        from tapd_unpack import unpack

        site = unpack(layers, name)
    import_only_from(site)

    from tapd.cli import main

    main()


def this_target() -> str:
    """Name the native modules that this interpreter can load, as in `linux-arm64-3.12`."""
    if not hasattr(os, "uname"):
        return f"{sys.platform}-any-{sys.version_info.major}.{sys.version_info.minor}"
    musl = "musl" in getattr(sys.implementation, "_multiarch", "")
    system = "musl" if musl else sys.platform.replace("darwin", "macos")
    machine = os.uname().machine.replace("aarch64", "arm64")
    kind = sys.implementation.name.removeprefix("cpython") + sys.abiflags.replace("d", "")
    return f"{system}-{machine}-{sys.version_info.major}.{sys.version_info.minor}{kind}"


def read_contents() -> dict[str, list[str]]:
    text = __loader__.get_data(os.path.join(ARCHIVE, CONTENTS)).decode()  # type: ignore[name-defined]
    return {target: rest for target, *rest in map(str.split, text.splitlines())}


def cache_folders() -> list[str]:
    """Where a copy may be kept, best first. The last ones serve a read-only or missing home."""
    home = os.path.expanduser("~")
    usual = os.path.join(home, "Library/Caches" if sys.platform == "darwin" else ".cache")
    own = [os.environ.get("XDG_CACHE_HOME", ""), usual if os.path.isdir(home) else ""]
    shared = [os.environ.get("TMPDIR", ""), "/tmp", "/var/tmp"]
    folders = [os.path.join(parent, "tapd-pyz") for parent in own]
    folders += [os.path.join(parent, f"tapd-pyz-{os.geteuid()}") for parent in shared]
    return [folder for folder in folders if os.path.isabs(folder)]


def is_private(folder: str) -> bool:
    """Code is run from here, so it must be ours alone. A link fails too: its mode is open."""
    status = os.lstat(folder)
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def find_unpacked(name: str) -> str | None:
    for folder in cache_folders():
        site = os.path.join(folder, name)
        if os.path.isdir(site) and is_private(folder):
            if os.access(site, os.W_OK):
                os.utime(site)  # which keeps it from being forgotten
            return site
    return None


def import_only_from(site: str) -> None:
    """Leave the standard library and `site`: the user's own packages may be of any version."""
    library = os.path.dirname(os.__file__)
    native = [entry for entry in sys.path if os.path.basename(entry) == "lib-dynload"]
    sys.path[:] = [library, *native, site]
    bundled = {entry.partition(".")[0] for entry in os.listdir(site)}
    for name in [name for name in sys.modules if name.partition(".")[0] in bundled]:
        del sys.modules[name]  # a .pth file or sitecustomize imported the user's copy
    sys.dont_write_bytecode = False
    sys.pycache_prefix = None
