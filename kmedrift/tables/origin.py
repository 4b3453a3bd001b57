"""What becomes of labels on their way from a text file. A frame's `attrs` note it, and go with its copies."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.tables.numbers import Texts

TIDIED = "kmedrift.tidied"  # also in the metadata of an Arrow field
# Among words, only these always mean a missing value. NA may be Namibia, and None an answer.
NO_LABEL = ("", "\\N", "NULL", "null", "NaN", "nan", "<NA>", "#N/A")


def tidied(labels: Texts, missing: Iterable[str] = ()) -> Texts:
    """Without padding, in one Unicode form, and with a null for each that is then `missing`."""
    clean = normalised(pc.utf8_trim_whitespace(labels), "NFC")
    return pc.if_else(pc.is_in(clean, pa.array(missing, clean.type)), None, clean)


def normalised(texts: Texts, form: str) -> Texts:
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    normal = [text and unicodedata.normalize(form, text) for text in texts.to_pylist()]  # type: ignore[arg-type]
    return pa.array(normal, texts.type)


def mark_as_read(frame: pd.DataFrame, untidy: Iterable[str]) -> pd.DataFrame:
    """For a frame that kmedrift made. `untidy` are the columns whose labels it had to tidy."""
    frame.attrs[TIDIED] = json.dumps(list(untidy))  # as text, since pandas copies `attrs` deeply for every column
    return frame


def may_be_parsed_by_pandas(frame: pd.DataFrame) -> bool:
    return TIDIED not in frame.attrs


def was_tidied(column: pd.Series) -> bool:
    return json.dumps(str(column.name)) in column.attrs.get(TIDIED, "")
