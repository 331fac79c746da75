"""Puts tapd's CA into the system's trust stores, and takes it out again."""

import os
import shlex
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

from tapd.errors import TapdError

Command = list[str]

# Where a distribution keeps added roots, and the command that makes it take notice.
_LINUX_STORES = (
    ("/usr/local/share/ca-certificates", ["update-ca-certificates", "--fresh"]),  # Debian, Alpine
    ("/etc/pki/ca-trust/source/anchors", ["update-ca-trust", "extract"]),  # Fedora
    ("/etc/ca-certificates/trust-source/anchors", ["trust", "extract-compat"]),  # Arch
    ("/etc/pki/trust/anchors", ["update-ca-certificates"]),  # SUSE
)
_KEYCHAIN = "~/Library/Keychains/login.keychain-db"
_NSS_DATABASE = "~/.pki/nssdb"  # Chromium and Electron apps on Linux


def trusting_commands(certificate: Path) -> list[Command]:
    if sys.platform == "darwin":
        where = ["-r", "trustRoot", "-p", "ssl", "-k", os.path.expanduser(_KEYCHAIN)]
        return [["security", "add-trusted-cert", *where, str(certificate)]]
    anchor, update = _linux_store(certificate)
    commands = [_as_root(["install", "-m", "644", str(certificate), anchor]), _as_root(update)]
    if certutil := _certutil(certificate):
        commands.append([*certutil, "-A", "-t", "C,,", "-i", str(certificate)])
    return commands


def untrusting_commands(certificate: Path) -> list[Command]:
    """Empty if no store holds the certificate."""
    if sys.platform == "darwin":
        if not _succeeds(["security", "verify-cert", "-c", str(certificate), "-l", "-L"]):
            return []
        keychain = os.path.expanduser(_KEYCHAIN)
        return [["security", "delete-certificate", "-t", "-Z", _sha1(certificate), keychain]]
    anchor, update = _linux_store(certificate)
    commands = [_as_root(["rm", anchor]), _as_root(update)] if os.path.exists(anchor) else []
    if (certutil := _certutil(certificate)) and _succeeds([*certutil, "-L"]):
        commands.append([*certutil, "-D"])
    return commands


def carry_out(command: Command) -> None:
    try:
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    except OSError as error:
        raise TapdError(f"cannot run {command[0]}: {error.strerror}") from error
    except subprocess.CalledProcessError as error:
        raise TapdError(f"`{shlex.join(command)}` failed with status {error.returncode}") from error


def _linux_store(certificate: Path) -> tuple[str, Command]:
    for folder, update in _LINUX_STORES:
        if os.path.isdir(folder):
            return f"{folder}/{_name(certificate)}.crt", update
    raise TapdError("this system has no trust store that tapd knows: install ca-certificates")


def _certutil(certificate: Path) -> Command:
    database = os.path.expanduser(_NSS_DATABASE)
    if not os.path.isdir(database) or not shutil.which("certutil"):
        return []
    return ["certutil", "-d", f"sql:{database}", "-n", _name(certificate)]


def _name(certificate: Path) -> str:
    """By its place, so that users do not clash and a CA that was deleted can still be removed."""
    return f"tapd-{zlib.crc32(os.fsencode(certificate)):08x}"


def _sha1(certificate: Path) -> str:
    from cryptography import x509
    from cryptography.hazmat.primitives.hashes import SHA1

    return x509.load_pem_x509_certificate(certificate.read_bytes()).fingerprint(SHA1()).hex()


def _as_root(command: Command) -> Command:
    return ["sudo", *command] if os.geteuid() else command


def _succeeds(command: Command) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0
