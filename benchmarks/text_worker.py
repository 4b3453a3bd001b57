"""What benchmarks/text.py asks of other tools, each in its own environment. It reads and writes JSON files."""

import json
import sys
from pathlib import Path


def embeddings(texts: list[str]) -> list[list[float]]:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(texts).tolist()


def evidently(pairs: list[list[list[str]]]) -> list[bool]:
    """Its default test of a text column, a domain classifier."""
    import pandas as pd
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    def alarms(pair: list[list[str]]) -> bool:
        definition = DataDefinition(text_columns=["text"])
        reference, batch = (Dataset.from_pandas(pd.DataFrame({"text": side}), definition) for side in pair)
        (test,) = Report([ValueDrift(column="text")], include_tests=True).run(batch, reference).dict()["tests"]
        return test["status"].value == "FAIL"

    return list(map(alarms, pairs))


if __name__ == "__main__":
    function, path = {"embeddings": embeddings, "evidently": evidently}[sys.argv[1]], Path(sys.argv[2])
    path.write_text(json.dumps(function(json.loads(path.read_text()))))
