"""The build and its bootstrap, on a tiny project whose wheels come from a local folder."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "zipapp/build.py"
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

PYPROJECT = """
[project]
dependencies = ["common"]
[tool.hatch.build.targets.wheel]
packages = ["tapd", "tapd_viewer"]
"""
CLI = """
import json, os, sys
def main():
    import common
    print(json.dumps({"common": common.__file__, "path": sys.path, "arguments": sys.argv[1:],
                      "environment": dict(os.environ), "cached": os.path.exists(__cached__)}))
    sys.exit(7)
"""


def write_wheel(folder, name, *needs):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
    metadata += "".join(f"Requires-Dist: {need}\n" for need in needs)
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(f"{name}-1.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    files = {"pyproject.toml": PYPROJECT, "LICENSE": "MIT", "tapd/__init__.py": ""}
    files |= {"tapd/cli.py": CLI, "tapd_viewer/static/page.css": "p {}"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    write_wheel(root, "common", "apple; sys_platform == 'darwin'", "old; python_version < '3.12'")
    write_wheel(root, "apple")
    write_wheel(root, "old")
    return root


def build(project, output, *options):
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project), "PIP_CONFIG_FILE": os.devnull}
    command = [sys.executable, BUILD, "--project", project, "-o", output, *options]
    subprocess.run(command, env=os.environ | offline, check=True)
    return output


@pytest.fixture(scope="module")
def pyz(project):
    return build(project, project / "dist/tapd.pyz")


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "tmp").mkdir()
    return {"HOME": str(tmp_path), "TMPDIR": str(tmp_path / "tmp"), "LC_ALL": "C.UTF-8"}


def start(pyz, environment, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, pyz, *arguments], env=environment, **pipes)


def report_of(process):
    stdout, stderr = process.communicate()
    assert (process.returncode, stderr) == (7, "")
    return json.loads(stdout)


def test_it_runs_from_a_private_cache_that_holds_every_package(pyz, environment, tmp_path):
    report = report_of(start(pyz, environment, "--", "claude"))
    site = Path(report["common"]).parent
    assert report["arguments"] == ["--", "claude"]
    assert site.is_relative_to(tmp_path)
    assert site.parent.stat().st_mode & 0o777 == 0o700
    assert (site / "tapd_viewer/static/page.css").read_text() == "p {}"


def test_a_second_run_unpacks_nothing(pyz, environment):
    module = Path(report_of(start(pyz, environment))["common"])
    before = module.stat()
    assert report_of(start(pyz, environment))["common"] == str(module)
    assert (module.stat().st_ino, module.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_new_build_clears_out_those_that_are_long_unused(pyz, environment, tmp_path):
    site = Path(report_of(start(pyz, environment))["common"]).parent
    os.utime(site, (0, 0))
    report_of(start(pyz, environment))
    used = site.rename(site.with_name("used-just-now"))
    site.with_name("unused").mkdir()
    os.utime(site.with_name("unused"), (0, 0))
    report_of(start(pyz, environment))
    assert set(site.parent.iterdir()) == {site, used}


def test_racing_first_runs_leave_one_whole_copy(pyz, environment):
    processes = [start(pyz, environment) for _ in range(6)]
    [module] = {report_of(process)["common"] for process in processes}
    assert list(Path(module).parents[1].iterdir()) == [Path(module).parent]


def test_no_variable_is_added_and_the_users_packages_are_not_seen(pyz, environment, tmp_path):
    (tmp_path / "common.py").write_text("")
    (tmp_path / "sitecustomize.py").write_text("import common")
    environment |= {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    report = report_of(start(pyz, environment))
    report["environment"].pop("__CF_USER_TEXT_ENCODING", None)  # macOS sets it in every process
    assert report["environment"] == environment
    assert Path(report["common"]).parent != tmp_path
    assert not [entry for entry in report["path"] if entry.endswith("site-packages")]
    assert report["cached"]


@pytest.mark.parametrize("home", ["missing", "blocked"])
def test_an_unusable_home_falls_back_to_the_temporary_folder(pyz, environment, tmp_path, home):
    (tmp_path / "blocked").mkdir()
    for name in (".cache", "Library"):
        (tmp_path / "blocked" / name).write_text("")  # unlike a mode, this stops root too
    report = report_of(start(pyz, environment | {"HOME": str(tmp_path / home)}))
    assert Path(report["common"]).is_relative_to(tmp_path / "tmp")
    assert not (tmp_path / "missing").exists()


def test_a_cache_that_others_can_write_to_is_not_trusted(pyz, environment, tmp_path):
    Path(report_of(start(pyz, environment))["common"]).parents[1].chmod(0o777)
    assert Path(report_of(start(pyz, environment))["common"]).is_relative_to(tmp_path / "tmp")


def test_a_damaged_file_is_reported_without_a_traceback(pyz, environment, tmp_path):
    damaged = tmp_path / "damaged.pyz"
    damaged.write_bytes(pyz.read_bytes().replace(b"page.css", b"page.xss"))
    assert "is damaged" in start(damaged, environment).communicate()[1].splitlines()[0]


def test_each_target_gets_the_wheels_that_its_own_markers_ask_for(project, tmp_path):
    options = ["--platform=macos-arm64", "--platform=linux-arm64", "--python=3.11", "--python=3.13"]
    with zipfile.ZipFile(build(project, tmp_path / "many.pyz", *options)) as archive:
        lines = [line.split() for line in archive.read("contents.txt").decode().splitlines()]
    wheels = {
        target: {name.partition("-")[0] for name in names if name.endswith(".whl")}
        for target, *names in lines
    }
    assert wheels == {
        "linux-arm64-3.11": {"common", "old"},
        "linux-arm64-3.13": {"common"},
        "macos-arm64-3.11": {"common", "old", "apple"},
        "macos-arm64-3.13": {"common", "apple"},
    }


def test_another_python_is_told_what_to_run(project, environment, tmp_path):
    other = "3.12" if THIS_PYTHON == "3.11" else "3.11"
    pyz = build(project, tmp_path / "other.pyz", f"--python={other}")
    process = start(pyz, environment)
    message = process.communicate()[1]
    assert process.returncode == 1
    assert f"Run it as: python{other} {pyz}" in message
    assert f"{sys.executable} zipapp/build.py" in message
