"""A folder of policy files, read as one set of rules or not at all."""

import os
from hashlib import blake2b
from pathlib import Path

from tapd.errors import TapdError
from tapd.gateway.policy.nodes import Mistake
from tapd.gateway.policy.rules import RuleFile
from tapd.gateway.policy.ruleset import RuleSet

MAX_FILE_SIZE = 2**20


class Broken(TapdError):
    def __init__(self, problems: list[str]) -> None:
        more = f" (and {len(problems) - 1} more: see `tapd policy check`)" * (len(problems) > 1)
        super().__init__(problems[0] + more)
        self.problems = problems


class Folder:
    """One that is missing holds no rules. A single file will do in its place."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read: dict[Path, RuleFile] = {}

    def files(self) -> list[Path]:
        try:
            names = sorted(os.listdir(self.path))
        except FileNotFoundError:
            return []
        except NotADirectoryError:
            return [self.path] if self.path.suffix.lower() in (".yaml", ".yml") else []
        # Editors keep their locks and drafts under names that start with these marks.
        kept = (name for name in names if not name.startswith((".", "~", "#")))
        return [self.path / name for name in kept if name.lower().endswith((".yaml", ".yml"))]

    def state(self) -> object:
        """Differs after any save, whether in place, by a rename or behind a link."""
        try:
            return [(file, _state(file)) for file in self.files()]
        except OSError as error:
            return error.errno

    def load(self) -> RuleSet:
        """Raises Broken."""
        try:
            files = self.files()
        except OSError as error:
            raise Broken([f"cannot read {self.path}: {error.strerror}"]) from error
        self._read = {file: self._read.get(file) or RuleFile(file) for file in files}
        version, found, problems = blake2b(digest_size=8), [], []
        for file, reader in self._read.items():
            try:
                version.update((source := _source(file)) + b"\0")
                found += reader.read(source)
            except Mistake as mistake:
                problems.append(f"{file}:{mistake.line}: {mistake}")
            except OSError as error:
                problems.append(f"cannot read {file}: {error.strerror}")
        rules = RuleSet(found, version.hexdigest())
        if problems := problems or list(rules.problems()):
            raise Broken(problems)
        return rules


def _source(file: Path) -> bytes:
    # Without O_NONBLOCK, a pipe of this name would stop the gateway.
    with open(file, "rb", opener=lambda path, how: os.open(path, how | os.O_NONBLOCK)) as data:
        source = data.read(MAX_FILE_SIZE + 1) or b""
    if len(source) > MAX_FILE_SIZE:
        raise Mistake(1, f"the file is larger than {MAX_FILE_SIZE:,} bytes")
    return source


def _state(file: Path) -> object:
    try:
        status = file.stat()
    except OSError as error:
        return error.errno
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
