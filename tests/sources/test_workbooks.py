import sys
from datetime import datetime

import pandas as pd
import pytest

from kmedrift import ConfigurationError, InputError, compare
from kmedrift.cli import main
from kmedrift.sources import FileSource, Window, read_table, source_from_spec
from tests.support.tables import shop

pytest.importorskip("python_calamine")
openpyxl = pytest.importorskip("openpyxl")

ROWS = [
    ["at", "zip", "count", "weight", "note", "paid"],
    [datetime(2024, 3, 1), "01234", 3, 1.234, 'a "b",\nc', True],
    [datetime(2024, 3, 1, 6, 30), 20000, None, 2.345, None, False],
    [datetime(2024, 3, 2), 20001, 5, "#DIV/0!", "d", True],
]


def save(path, **sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("rows", [ROWS, [["Sales report"], [], *ROWS], [[], *([None, *row] for row in ROWS)]])
def test_cells_keep_their_types_wherever_the_table_starts(tmp_path, rows):
    frame = read_table(save(tmp_path / "t.xlsx", notes=[["Read me"], ["first"]], orders=rows, hidden=ROWS))
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == {
        "at": [row[0] for row in ROWS[1:]],
        "zip": ["01234", "20000", "20001"],
        "count": [3, None, 5],
        "weight": [1.234, 2.345, None],
        "note": ['a "b",\nc', None, "d"],
        "paid": [True, False, True],
    }


def test_a_workbook_does_not_drift_from_its_frame(tmp_path):
    shop(500, 1).to_excel(tmp_path / "t.xlsx", index=False)
    assert compare(shop(2000, 0), tmp_path / "t.xlsx").status == "ok"


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = save(tmp_path / "t.xlsx", returns=ROWS[:2], orders=ROWS)
    with pytest.raises(InputError, match=r"several sheets.*'returns', 'orders'"):
        read_table(path)
    with pytest.raises(InputError, match="no sheet 'sales'"):
        read_table(FileSource(path, sheet="sales"))
    assert len(read_table(source_from_spec({"path": path, "sheet": "orders"}))) == 3
    assert len(read_table(FileSource(path, sheet="orders", window=Window("at", end="2024-03-02")))) == 2


@pytest.mark.slow
def test_two_sheets_on_the_command_line(tmp_path, capsys):
    path = str(tmp_path / "t.xlsx")
    with pd.ExcelWriter(path) as book:
        shop(300, 0).to_excel(book, sheet_name="March", index=False)
        shop(300, 1).eval("price = 3 * price").to_excel(book, sheet_name="April", index=False)
    assert main(["compare", path, path, "--reference-sheet", "March", "--sheet", "April"]) == 1
    assert "price" in capsys.readouterr().out


def test_what_cannot_be_read_is_named(tmp_path, monkeypatch):
    path = save(tmp_path / "t.xlsx", orders=ROWS)
    book = openpyxl.load_workbook(path)
    book["orders"]["XFD1048576"] = "stray"
    book.save(path)
    with pytest.raises(InputError, match="stray cell"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        read_table(path)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ConfigurationError, match="`excel` extra"):
        read_table(path)
