import json

import pandas as pd
import pytest

from kmedrift import InputError, compare
from kmedrift.sources import FileSource, read_table
from tests.support.tables import shop

TABLE = pd.DataFrame({"n": range(6000), "price": 1.5, "city": ["Zürich", 'a "]", {b}', "x\ny"] * 2000})
RECORDS = TABLE.to_dict("records")
SAVED = {
    **{each: TABLE.to_json(orient=each, force_ascii=False) for each in ("records", "columns", "index", "split")},
    "table": TABLE.to_json(orient="table", index=False),
    "indented": json.dumps(RECORDS, indent=2, ensure_ascii=False) + "\n",
    "envelope": json.dumps({"page": 1, "errors": [], "data": RECORDS}),
    "named envelope": json.dumps({"count": 6000, "orders": RECORDS}),
    "lists": json.dumps(TABLE.to_dict("list")),
    "one after another": "\n".join(json.dumps(each, indent=1) for each in RECORDS),
    "byte-order mark": "\ufeff" + "\r\n".join(map(json.dumps, RECORDS)),
}


@pytest.fixture
def read(tmp_path, little_memory):
    def read(text, name="t.json", columns=None, **options):
        (tmp_path / name).write_bytes(text.encode(options.get("encoding", "utf-8")))
        return read_table(FileSource(tmp_path / name, **options), columns)

    return read


@pytest.mark.parametrize("way", SAVED)
def test_each_way_to_save_a_table(read, way):
    assert read(SAVED[way]).to_dict("records") == RECORDS


def test_another_encoding(read):
    assert read(SAVED["indented"], encoding="utf-16").to_dict("records") == RECORDS


@pytest.mark.parametrize("way", ["columns", "envelope"])
def test_a_table_in_one_object_is_no_row_whatever_the_file_s_name(read, way):
    assert len(read(SAVED[way], "t.jsonl")) == 6000


def test_a_single_row_stays_one(read):
    assert len(read('{"id": 1, "lines": [{"n": 1}, {"n": 2}]}', "t.jsonl")) == len(read('{"id": 1}')) == 1


@pytest.mark.parametrize("text", ["[]", '{"data": []}', "\n"])
def test_no_records_are_an_empty_batch(tmp_path, text):
    (tmp_path / "t.json").write_text(text)
    result = compare(shop(500, 0), tmp_path / "t.json")
    assert (result.batch_rows, result.passes) == (0, False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"orders": [{"a": "secret"}], "refunds": [{"a": 2}]}', "one JSON object, and no table"),
        ('[{"a": "secret"}, {"a": 2}', "never closed"),
        ('["secret", 2]', "record 1 is not an object"),
        ('{"a": 1}\n{"a": secret}\n{"a": 3}\n', "at record 2"),
        ('{"a":' * 100_000, "at record 1"),
    ],
    ids=range(5),
)
def test_what_is_no_table_is_refused_without_its_cells(read, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read(text)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("rows", [2, 30_000])
def test_a_word_among_numbers_is_kept(read, rows):
    assert list(read('{"a": 1}\n' * rows + '{"a": "none yet"}\n')["a"][-2:]) == ["1", "none yet"]


def test_an_object_keyed_by_ids_stays_one_column(read):
    frame = read("".join(f'{{"n": 1, "seen": {{"u{at}": {at}}}}}\n' for at in range(20_000)))
    assert (list(frame), json.loads(frame["seen"].iloc[-1])) == (["n", "seen"], {"u19999": 19999})
