"""Other tools, each in an environment of its own under benchmarks/.envs/, since their requirements clash.

They are only ever called through their public interfaces. An environment is made on first use, and kept.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = HERE / ".envs"
REQUIREMENTS = {
    "alibi-detect": ["alibi-detect==0.13.0", "torch==2.13.0"],
    "evidently": ["evidently==0.7.23", "pandas<3"],
    "goodpoints": ["goodpoints==0.6.3", "scipy"],
    "hyppo": ["hyppo==0.5.2"],
    "nannyml": ["nannyml==0.13.1", "statsmodels", "pandas<3"],
    "sentence-transformers": ["sentence-transformers==6.3.0", "torch==2.13.0"],
}
TWO_SAMPLE_TESTS = {"alibi-detect": "alibi_mmd", "goodpoints": "compress_then_test"}


def python_of(peer: str | None, *, reinstall: bool = False) -> Path:
    """The interpreter that has `peer`; for None, this one."""
    if peer is None:
        return Path(sys.executable)
    home, wanted = ENVIRONMENTS / peer, "\n".join(REQUIREMENTS[peer])
    python, record = home / "bin" / "python", home / "requirements.txt"
    if reinstall or not record.exists() or record.read_text() != wanted:
        print(f"Installing {peer} in {home}", file=sys.stderr, flush=True)
        venv.create(home, clear=reinstall, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        record.write_text(wanted)
    return python


def call(peer: str | None, function: str, *, checkout: Path = HERE.parent, **arguments):
    """Runs a function of benchmarks/speed_worker.py in a fresh process. Arguments and the answer are JSON.

    `checkout` is the folder from which it imports kmedrift.
    """
    command = [python_of(peer), "-P", HERE / "speed_worker.py", function, json.dumps(arguments)]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(checkout)}, capture_output=True, text=True)
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2]
        raise RuntimeError(f"{peer or 'kmedrift'} ended with status {done.returncode}: {last_words}")
    return json.loads(done.stdout.splitlines()[-1])


def rejections(peer: str | None, draws: list[tuple[np.ndarray, np.ndarray]], tool: str | None = None) -> list[float]:
    """Whether `tool`, by default the peer's two-sample test, rejects at 0.05, for each pair of matrices."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "draws.npz"
        np.savez(path, *(side for draw in draws for side in draw))
        return call(peer, "rejections", tool=tool or TWO_SAMPLE_TESTS[peer], path=str(path))
