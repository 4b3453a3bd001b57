"""The manual's Python examples run, its quotes of the example DAGs are true, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_of(page):
    """The page with all but its Python blocks blanked, so that a traceback has the page's line numbers."""
    pieces = re.split(r"(?ms)(?<=^```python\n)(.*?)(?=^```$)", page.read_text())
    return "".join(piece if at % 2 else "\n" * piece.count("\n") for at, piece in enumerate(pieces))


@pytest.mark.parametrize("page", [page for page in PAGES if python_of(page).strip()], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.delenv("KMEDRIFT_STORE", raising=False)
    script = tmp_path / "page.py"
    script.write_text(python_of(page))
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_quotes_are_true(page):
    text = page.read_text()
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", text)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []

    for target, quote in re.findall(r"(?ms)^From \[[^\]]+\]\(([^)]+)\):\n\n```\w+\n(.*?)^```$", text):
        assert quote in (page.parent / target).read_text()
