"""How often a new subject in a few percent of real texts is found: by kmedrift, with embeddings, and by Evidently.

    python -m benchmarks.text [--fortunes /usr/share/games/fortunes] [--rows 1000 4000] [--repeats 5] [--alone]

The texts are the quotations of Debian's `fortunes` package, whose files sort them by subject.
"""

import argparse
import json
import subprocess
import tempfile
import zlib
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import kmedrift
from benchmarks import peers

BACKGROUND = ("people", "wisdom", "work", "platitudes", "men-women", "miscellaneous", "humorists", "art")
# For more rows than the background has.
MORE = (
    "cookie",
    "definitions",
    "politics",
    "songs-poems",
    "literature",
    "education",
    "fortunes",
    "zippy",
    "love",
    "kids",
)
SUBJECTS = ("linux", "startrek", "law", "food", "sports", "science")
SHARES = (0, 0.02, 0.03, 0.05, 0.1)
FORTUNES = Path("/usr/share/games/fortunes")


def quotations(folder: Path) -> pd.DataFrame:
    """Each on one line and without its source, which would give its subject away."""
    rows = [
        (name, " ".join(entry.split("\t-- ")[0].split()))
        for name in (*BACKGROUND, *SUBJECTS, *MORE)
        for entry in (folder / name).read_text(errors="replace").split("\n%\n")
    ]
    table = pd.DataFrame(rows, columns=["subject", "text"]).drop_duplicates("text")
    return table[table.text.str.len().between(20, 400)].reset_index(drop=True)


def draw(table: pd.DataFrame, subject: str, share: float, rows: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The positions of the reference's texts and of the batch's. None comes twice."""
    is_usual = table.subject.isin(BACKGROUND)
    usual = rng.permutation(np.flatnonzero(is_usual | table.subject.isin(MORE) & (is_usual.sum() < 2 * rows)))
    if len(usual) < 2 * rows:
        raise SystemExit(f"there are texts for at most {len(usual) // 2} rows a side")
    new = rng.permutation(np.flatnonzero(table.subject == subject))[: round(share * rows)]
    return [usual[:rows], np.append(usual[rows : 2 * rows - len(new)], new)]


def asked(peer: str, function: str, question: list) -> list:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "question.json"
        path.write_text(json.dumps(question))
        command = [peers.python_of(peer), "-m", "benchmarks.text_worker", function, path]
        subprocess.run(command, cwd=peers.HERE.parent, check=True)
        return json.loads(path.read_text())


def embedded(texts: pd.Series) -> np.ndarray:
    """MiniLM's vectors, kept beside the peers' environments."""
    path = peers.ENVIRONMENTS / f"embeddings-{zlib.crc32(' '.join(texts).encode()):08x}.npy"
    if not path.exists():
        np.save(path, np.array(asked("sentence-transformers", "embeddings", texts.tolist()), "float32"))
    return np.load(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fortunes", type=Path, default=FORTUNES)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 4000], help="rows a side")
    parser.add_argument("--repeats", type=int, default=5, help="for each subject and share")
    parser.add_argument("--alone", action="store_true", help="without the other tools")
    parser.add_argument("--no-evidently", action="store_true", help="it takes most of the time")
    arguments = parser.parse_args()
    table, rng = quotations(arguments.fortunes), np.random.default_rng(0)
    held = table.subject.value_counts()[list(SUBJECTS)].min()
    cases = [
        (rows, share, subject)
        for rows, share, subject in product(arguments.rows, SHARES, SUBJECTS)
        if share * rows <= 1.05 * held  # a subject has only so many texts
        for _ in range(arguments.repeats)
    ]
    draws = [draw(table, subject, share, rows, rng) for rows, share, subject in cases]

    def alarms(column: pd.Series) -> list[bool]:
        sides = ([column.iloc[rows].to_frame("text") for rows in each] for each in draws)
        return [kmedrift.compare(*pair, alpha=0.05).status == "drift" for pair in sides]

    found = pd.DataFrame(cases, columns=["rows", "share", "subject"]).assign(kmedrift=alarms(table.text))
    if not arguments.alone:
        found["with embeddings"] = alarms(pd.Series(list(embedded(table.text))))
    if not (arguments.alone or arguments.no_evidently):
        found["Evidently"] = asked(
            "evidently", "evidently", [[table.text[rows].tolist() for rows in each] for each in draws]
        )
    print(found.drop(columns="subject").groupby(["rows", "share"]).mean().round(2).to_string())
    print(found[found.share > 0].drop(columns="share").groupby(["rows", "subject"]).mean().round(2).to_string())


if __name__ == "__main__":
    main()
