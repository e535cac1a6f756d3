import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polypath.cohort.tables import read_table, write_table
from polypath.errors import TableError

REQUIRED = ("case", "text")
CLEAN = [{"case": "007", "text": "né, b"}, {"case": "NA", "text": "c\nd"}]


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    "content",
    [
        'case,text\n007,"né, b"\nNA,"c\nd"\n',
        '\ufeffcase,text\r\n007,"né, b"\r\nNA,"c\r\nd"',
        'case,text\r007,"né, b"\rNA,"c\rd"',
        'case;text\n007;né, b\nNA;"c\nd"\n;\n;\n',
        'case\ttext\n007\tné, b\nNA\t"c\nd"\n',
        'sep=;\ncase;text\n007;né, b\nNA;"c\nd"\n',
        'Export of 2024, final\n\n Case , TEXT ,\n007\xa0, "ne\u0301, b",\n\n  \nNA\0,"c\nd",\n',
        '"","case","text"\n"1","007","né, b"\n"2","NA","c\nd"\n',
        'case,text\n"=""007""","né, b"\ncase,text\nNA,"c\nd"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read_table(saved(tmp_path, content), REQUIRED).to_dict("records") == CLEAN


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    frame = read_table(saved(tmp_path, 'Title\ncase,text\n1,"a\nb"\n\n2\n'), REQUIRED)
    assert frame.to_dict("index") == {3: {"case": "1", "text": "a\nb"}, 5: {"case": "2", "text": ""}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "case,words\n1,a\n", "no column named 'text'. Row 1 has 'case', 'words'"),
        ("t.csv", "case,text,Text\n1,a,b\n", "more than one column stands for 'text'"),
        ("t.csv", "case,text\n1,a, b\n2,c\n3,d, e\n", r"(?s)2 problems.*row 2: cell 3.*row 4: cell 3"),
        ("t.csv", 'case,text\n1,a\n2,"b\n3,c\n', "row 3: a quotation mark"),
        ("t.csv", "case,text\n1,né\n".encode("cp1252"), "CSV UTF-8"),
        ("t.csv", "case,text\n1,a\n".encode("utf-16"), "CSV UTF-8"),
        ("t.xlsx", "case,text\n1,a\n", "not a readable workbook"),
        ("t.parquet", "case,text\n1,a\n", "not a readable Parquet"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(TableError, match=message) as error:
        read_table(saved(tmp_path, content, name), REQUIRED)
    assert name in str(error.value)


def test_a_workbook_gives_text_from_the_sheet_that_has_the_table(tmp_path):
    rows = [[], [None, "Export"], [None, "Case", "Text"], [None, 7, 0.25], [None, None, datetime.date(2024, 3, 4)]]
    book = workbook(tmp_path / "t.xlsx", notes=[["read me"]], blank=[], data=rows)
    book["data"].merge_cells("B4:B5")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", REQUIRED).to_dict("index") == {
        4: {"case": "7", "text": "0.25"},
        5: {"case": "7", "text": "2024-03-04"},
    }


def test_no_sheet_is_dropped_in_silence(tmp_path):
    workbook(tmp_path / "t.xlsx", first=[REQUIRED, [1, "a"]], second=[REQUIRED, [2, "b"]])
    with pytest.raises(TableError, match="'first', 'second'"):
        read_table(tmp_path / "t.xlsx", REQUIRED)


def test_typed_parquet_reads_as_text(tmp_path):
    pd.DataFrame({"case": [7, None], "text": ["a", "b"]}, index=[5, 3]).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").to_dict("list") == {"case": ["7", ""], "text": ["a", "b"]}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_what_is_written_reads_back_unchanged(tmp_path, suffix):
    texts = ["007", "7", "1e5", "NA", "=1+1", "- adenoma", "'=x", '="7"', "@a", "-0.5", 'a "b",\tc\nd', "#N/A", "µ"]
    write_table(pd.DataFrame({"case": texts, "n": [None, *range(len(texts) - 1)]}), tmp_path / f"t.{suffix}")
    frame = read_table(tmp_path / f"t.{suffix}")
    assert list(frame["case"]) == texts
    assert list(frame["n"][:3]) == ["", "0", "1"]


def test_text_never_becomes_a_formula(tmp_path):
    frame = pd.DataFrame({"text": ["=1+1", "- adenoma", "+a", "@b", "-1.5"]})
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines()[1:] == ["'=1+1", "'- adenoma", "'+a", "'@b", "-1.5"]
    write_table(frame, tmp_path / "t.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {"s"}


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("'=-+@\",;\t\n |a1.", max_size=6).map(str.strip), min_size=1, max_size=5))
def test_any_text_survives_a_csv(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_table(pd.DataFrame({"case": "x", "text": texts}), path)
    assert list(read_table(path, REQUIRED)["text"]) == texts
