"""docker/compose.yaml, checked as a file. test_stack.py runs it."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.airflow_stack import COMPOSE, VARIABLE, make_env


def test_ports_are_on_loopback_and_secrets_are_fresh(tmp_path):
    services = yaml.safe_load(COMPOSE.read_text())["services"].values()
    assert [port[:10] for service in services for port in service.get("ports", ())] == ["127.0.0.1:"] * 2
    for name, value in (pair for service in services for pair in service["environment"].items()):
        if re.search("SECRET|KEY|PASSWORD", name) or "@" in value:
            assert VARIABLE.search(value), name

    first, again, other = (make_env(tmp_path / name) for name in ("a", "a", "b"))
    assert first == again
    assert set(first) > set(VARIABLE.findall(COMPOSE.read_text()))
    assert set(first.values()) & set(other.values()) == {"", "kmedrift"}
    assert (tmp_path / "a").stat().st_mode & 0o077 == 0


def test_docker_compose_accepts_the_file_but_not_without_secrets(tmp_path):
    compose = [shutil.which("docker-compose")] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Docker Compose is not installed")
    command = [*compose, "--file", COMPOSE, "--env-file", tmp_path / "env", "config", "--quiet"]
    make_env(tmp_path / "env")
    subprocess.run(command, check=True)
    (tmp_path / "env").write_text("")
    assert "make_env.py" in subprocess.run(command, capture_output=True, text=True).stderr
