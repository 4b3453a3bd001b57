"""A wheel, and an install from a git URL, do the main job away from the checkout, without any extra."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    return folder / "bin" / "python"


@pytest.fixture
def checkout(tmp_path):
    """A copy of the work tree, so that changes not yet committed are tested too."""
    ignored = shutil.ignore_patterns(".git", ".venv*", ".envs", ".*_cache", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored)


def as_wheel(checkout):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", checkout.parent, checkout], check=True)
    return next(checkout.parent.glob("kmedrift-*.whl"))


def as_git_url(checkout):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "A copy"]):
        subprocess.run([*git, *step], cwd=checkout, check=True, capture_output=True)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_copy_compares_stores_and_alerts(package, checkout, python, samples, webhook, tmp_path):
    if package is as_git_url and not shutil.which("git"):
        pytest.skip("git is not installed")
    pip = [*PIP, "--python", python]
    subprocess.run([*pip, "uninstall", "--yes", "kmedrift"], check=True, capture_output=True)
    subprocess.run([*pip, "install", "--no-compile", package(checkout)], check=True)
    shutil.rmtree(checkout)

    files = [samples / "reference.parquet", samples / "faulty.parquet"]
    options = ["--json", "--store", "drift.db", "--monitor", "m", "--batch-key", "k", "--alert", webhook.url]
    command = [python.with_name("kmedrift"), "compare", *files, *options]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 1, finished.stderr
    assert json.loads(finished.stdout)["result_id"] == 1
    assert "distance" in webhook.messages[0]["message"]

    for extra, statement in {
        "airflow": "from kmedrift.airflow import HSICOperator",
        "gx": "import kmedrift.gx",
    }.items():
        refused = subprocess.run([python, "-c", statement], cwd=tmp_path, capture_output=True, text=True)
        assert f"its `{extra}` extra" in refused.stderr
