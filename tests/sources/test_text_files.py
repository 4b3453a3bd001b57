"""A table saved in the ways that people save it is the same table, or an error that names the cause."""

import csv
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from kmedrift import ConfigurationError, InputError
from kmedrift.sources import FileSource, read_table

CLEAN = """day,zip,price,count,city,paid
2024-01-15,01234,1234.5,3,Zürich,true
2024-02-03,20000,3.25,,Paris,false
2024-02-25,20001,4.75,5,"Washington, DC",false
2024-03-01,20002,0.5,7,,true
"""
TABLE = {
    "day": list(pd.to_datetime(["2024-01-15", "2024-02-03", "2024-02-25", "2024-03-01"])),
    "zip": ["01234", "20000", "20001", "20002"],
    "price": [1234.5, 3.25, 4.75, 0.5],
    "count": [3, None, 5, 7],
    "city": ["Zürich", "Paris", "Washington, DC", None],
    "paid": [True, False, False, True],
}
ROWS = list(csv.reader(CLEAN.splitlines()))


def values(frame):
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}


def joined(delimiter, rows=ROWS):
    return "".join(delimiter.join(f'"{cell}"' if delimiter[0] in cell else cell for cell in row) + "\n" for row in rows)


def with_column(at, cells, delimiter=","):
    rows = [[*row[:at], cell, *row[at + 1 :]] for row, cell in zip(ROWS[1:], cells, strict=True)]
    return joined(delimiter, [ROWS[0], *rows])


def dates(date_format):
    return with_column(0, [day.strftime(date_format) for day in TABLE["day"]])


@pytest.fixture
def read(tmp_path):
    def read(text, like=None, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(FileSource(path, **options), like=like)

    return read


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": joined(";"),
    "tabs": joined("\t"),
    "bars": joined("|"),
    "spaces after commas": joined(", "),
    "all quoted": joined(",", [[f'"{cell}"' if "," not in cell else cell for cell in row] for row in ROWS]),
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,,,,\n,,,,,\nExported by,finance,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + joined(";"),
    "empty rows": CLEAN.replace("false\n", "false\n\n   \n,,,,,\n") + ",,,,,\n\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "index column": joined(",", [[str(at or ""), *row] for at, row in enumerate(ROWS)]),
    "padded cells": CLEAN.replace("Paris", " Paris ").replace("3.25", " 3.25 ").replace("price", "price "),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "exponents": CLEAN.replace("1234.5", "1.2345E+03"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "wide digits": CLEAN.replace("3.25", "\uff13.\uff12\uff15"),
    "decimal commas": with_column(2, ["1234,5", "3,25", "4,75", "0,5"], ";"),
    "thousands points": with_column(2, ["1.234,5", "3,25", "4,75", "0,5"], ";"),
    "thousands spaces": with_column(2, ["1\u00a0234,5", "3,25", "4,75", "0,5"], ";"),
    "currency": with_column(2, ["$1,234.50", "$3.25", "$4.75", "$0.50"]),
    "units": with_column(2, ["1234.5 kg", "3.25 kg", "4.75 kg", "0.5 kg"]),
    "NA as R writes it": CLEAN.replace(",,", ",NA,"),
    "NULL as databases write it": CLEAN.replace(",,", ",\\N,"),
    "spreadsheet error": CLEAN.replace("3.25,,", "3.25,#DIV/0!,"),
    **{each: dates(each) for each in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%m/%d/%y %H:%M")},
}


@pytest.mark.parametrize("way", SAME)
@pytest.mark.slow
def test_every_way_of_saving_gives_the_same_table(read, way):
    assert values(read(SAME[way])) == TABLE
    assert values(read(SAME[way], like=read(CLEAN))) == TABLE


REFUSED = {
    "cut short": CLEAN[:-12],
    "row 3 .* has 7 cells": CLEAN.replace("3.25", "3,25"),
    "never closed": CLEAN.replace("Zürich,true", 'Zürich,"true').replace('"Washington, DC"', "Bern"),
    "not even a header": "",
    "holds totals": CLEAN + "Total,,1243,15,,\n",
    "holds units": CLEAN.replace("paid\n", "paid\n,,EUR,pieces,,\n"),
    "has no header": "1.5,2.5\n3.5,4.5\n",
    "more than one column named 'day'": CLEAN.replace("zip", "day"),
    "day-first or month-first": with_column(0, ["01/02/2024", "02/02/2024", "03/02/2024", "04/02/2024"]),
    "mixes day-first and month-first": with_column(0, ["13/02/2024", "02/13/2024", "03/02/2024", "04/02/2024"]),
    "name the decimal mark": with_column(2, ["1,234", "3,250", "475", "5"], ";"),
    "not utf-8 text": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_broken_or_ambiguous_file_is_an_error(read, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read(REFUSED[cause])
    assert "table.csv" in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.slow
def test_options_settle_what_is_ambiguous(read):
    days = read(REFUSED["day-first or month-first"], date_format="%d/%m/%Y")["day"]
    assert list(days) == list(pd.date_range("2024-02-01", periods=4))
    assert list(read(REFUSED["name the decimal mark"], decimal=",")["price"]) == [1.234, 3.25, 475, 5]
    assert list(read(REFUSED["name the decimal mark"], decimal=".")["price"]) == [1234, 3250, 475, 5]
    assert values(read(CLEAN.encode("cp1252"), encoding="cp1252")) == TABLE
    assert values(read(joined("\t").encode("utf-16"), encoding="utf-16")) == TABLE
    assert values(read(joined("^"), delimiter="^")) == TABLE
    with pytest.raises(ConfigurationError, match="no encoding"):
        read(CLEAN, encoding="utf-99")


def test_other_columns_settle_a_decimal_mark(read):
    assert values(read("a;b\n1.234;0,5\n2.500;1,5\n")) == {"a": [1234, 2500], "b": [0.5, 1.5]}
    assert values(read("a,b\n1.234,1\n2.500,2\n"))["a"] == [1.234, 2.5]


def test_one_column_with_decimal_commas_is_not_split(read):
    assert values(read("price\n1,5\n2,25\n3,5\n")) == {"price": [1.5, 2.25, 3.5]}


def test_a_type_comes_from_the_whole_column(read):
    rows = "".join(f"{10_000 + at},{at},{at}\n" for at in range(5_000))
    frame = read(f"zip,amount,code\n{rows}01234,0.5,x\n")
    assert frame.iloc[-1].tolist() == ["01234", 0.5, "x"]
    assert frame.iloc[0].tolist() == ["10000", 0, "0"]


def test_long_identifiers_keep_every_digit(read):
    frame = read("short,long\n9007199254740993,9999999999999999991\n,9999999999999999992\n")
    assert values(frame) == {"short": [9007199254740993, None], "long": ["9999999999999999991", "9999999999999999992"]}


def test_floats_are_read_exactly(read):
    numbers = pd.DataFrame(np.random.default_rng(0).lognormal(0, 20, (500, 2)), columns=["a", "b"])
    pd.testing.assert_frame_equal(read(numbers.to_csv(index=False)), numbers, check_exact=True)


def test_a_batch_takes_the_types_of_its_reference(read):
    reference = read("zip,version,country,time\n01234,1.10,NA,517\n20000,beta,DE,1200\n")
    batch = read("ZIP,Version,Country,Time\n20000,1.10,NA,0517\n20001,1.20,FR,NA\n", like=reference)
    assert values(batch) == {
        "zip": ["20000", "20001"],
        "version": ["1.10", "1.20"],
        "country": ["NA", "FR"],
        "time": [517, None],
    }


def test_booleans_as_postgresql_writes_them_and_negative_money(read):
    text = "paid,total\nt,-$1.50\nf,$2.00\n"
    assert values(read(text, like=read(CLEAN))) == {"paid": [True, False], "total": [-1.5, 2]}
    assert values(read(text))["paid"] == ["t", "f"]


def test_a_batch_keeps_padding_that_its_reference_has(read):
    reference = pd.DataFrame({"code": ["A  ", "B  "], "n": [1, 2]})
    assert values(read("code,n\nA  ,1\nC  ,2\n", like=reference))["code"] == ["A  ", "C"]


def test_a_batch_without_a_header_or_with_day_numbers_is_an_error(read):
    reference = read(CLEAN)
    with pytest.raises(InputError, match="has no header"):
        read(CLEAN.partition("\n")[2], like=reference)
    with pytest.raises(InputError, match="has no header"):
        read(CLEAN, like=read(CLEAN.partition("\n")[2]))
    numbered = with_column(0, ["45306", "45325", "45347", "45352"])
    with pytest.raises(InputError, match="day numbers"):
        read(numbered, like=reference)
    with pytest.raises(InputError, match="day numbers"):
        read(CLEAN, like=read(numbered))


def test_numbers_that_became_words_are_left_for_the_test_to_find(read):
    assert list(read(with_column(2, ["low", "high", "low", "low"]), like=read(CLEAN))["price"])[:2] == ["low", "high"]


def test_times_keep_their_instant_and_take_the_zone_of_the_reference(read):
    text = "at,n\n2024-03-30T23:00:00+01:00,1\n2024-03-31 23:00:00+02:00,2\n"
    instants = list(pd.to_datetime(["2024-03-30 22:00", "2024-03-31 21:00"], utc=True))
    assert list(read(text)["at"]) == instants
    reference = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=2, tz="Europe/Paris")})
    assert list(read(text, like=reference)["at"].dt.hour) == [23, 23]


def test_a_header_alone_is_an_empty_table(read):
    frame = read("a,b\n")
    assert (list(frame.columns), len(frame)) == (["a", "b"], 0)


def test_line_breaks_inside_quotes_stay_in_their_cell(read):
    assert values(read('n,"long\nname"\n1,"two\nlines"\n2,x\n')) == {"n": [1, 2], "long\nname": ["two\nlines", "x"]}


def test_rows_that_are_null_only_in_the_chosen_columns_are_kept(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    assert values(read_table(tmp_path / "t.csv", ["count", "city"])) == {
        name: TABLE[name] for name in ("count", "city")
    }


def test_empty_lines_among_the_rows_of_one_column_are_nulls(read):
    assert values(read("a\n1\n\n2\n\n\n")) == {"a": [1, None, 2]}


NOTES = ['say "hi", twice', '15"', "C:\\dir", "C:\\a, b\\", '{"a": "\\"b\\""}', "two\nlines"]


def as_spark_writes(cell):
    return '"' + cell.replace("\\", "\\\\").replace('"', '\\"') + '"' if set(cell) & set('",\n') else cell


@pytest.mark.parametrize("notes", [NOTES, NOTES[1:2], NOTES[2:5]])
@pytest.mark.parametrize("plain_rows", [0, 30_000])
@pytest.mark.parametrize("quoted", [as_spark_writes, lambda cell: '"' + cell.replace('"', '""') + '"'])
def test_quotes_that_are_escaped_or_doubled(read, little_memory, notes, plain_rows, quoted):
    text = "note,n\n" + "plain,1\n" * plain_rows + "".join(f"{quoted(each)},2\n" for each in notes)
    assert list(read(text)["note"][plain_rows:]) == notes


def test_blocks_end_between_rows(read, little_memory):
    frame = read("size,note\r\n" + '5" disk,"a\r\n""b"",c"\r\n' * 30_000)
    assert (len(frame), frame.drop_duplicates().to_numpy().tolist()) == (30_000, [['5" disk', 'a\r\n"b",c']])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_long_file_is_typed_by_all_its_cells_with_any_number_of_threads(tmp_path, monkeypatch, threads):
    rows, before = 12_000, pa.cpu_count()
    columns = {
        "words": ["red\nwine"] * 200 + ["7"] * (rows - 200),
        "late": ["NA"] * 200 + ["1.5"] * (rows - 200),
        "flag": ["true", " False"] * (rows // 2),
        "day": ["01/02/2024"] * 200 + ["13/02/2024"] * (rows - 200),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "long.csv", index=False)
    monkeypatch.setattr("kmedrift.sources.parts.BLOCK_BYTES", 100_000)
    monkeypatch.setattr("kmedrift.sources.delimited._PIECE_BYTES", 1)
    pa.set_cpu_count(threads)
    try:
        frame = read_table(tmp_path / "long.csv")
    finally:
        pa.set_cpu_count(before)
    assert frame.iloc[-1].tolist() == ["7", 1.5, False, pd.Timestamp("2024-02-13")]
    assert (len(frame), frame["words"][0], frame["day"][0].month) == (rows, "red\nwine", 2)
