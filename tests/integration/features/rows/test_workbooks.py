"""Loops and imports over files, among them workbooks that LibreOffice wrote."""

import io
import subprocess
from datetime import date, datetime
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from hookline.features.rows.reading import XLSX_TYPE
from local_cluster import programs
from tests.support.actions import loop, render
from tests.support.client import Operator, action, expect

ROWS = [
    {
        "sku": "007",
        "city": "Köln\nSüd",
        "zip": "01067",
        "price": 1.234,
        "total": 3.702,
        "paid": True,
        "day": "2031-02-01",
    },
    {"sku": "008", "city": "東京", "price": 0.3, "total": 0.9, "paid": False, "day": "2031-02-01T09:30:00"},
]


@pytest.fixture(scope="module")
def operator(new_server):
    with new_server("embedded", {}) as server, Operator(server.url, server.operator_key) as client:
        yield client


@pytest.fixture(scope="module")
def uncalculated():
    book = Workbook()
    sheet, notes, broken = book.active, book.create_sheet("Notes"), book.create_sheet("Broken")
    for row in (
        ["Orders of February"],
        [],
        ["sku", "city", "zip", "price", "total", "paid", "day", "blank"],
        ["007", "Köln\nSüd", 1067, 1.234, "=D4*3", True, date(2031, 2, 1), '=""'],
        [],
        ["008", "東京", None, "=0.1+0.2", "=D6*3", False, datetime(2031, 2, 1, 9, 30)],
    ):
        sheet.append(row)
    sheet.merge_cells("A1:D1")
    sheet["C4"].number_format = "00000"
    for other, row in ((notes, ["Ada", "Grace"]), (broken, ["x", "=1/0"])):
        other.append(["by", "for"])
        other.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.fixture(scope="module")
def workbook(uncalculated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    (folder / "book.xlsx").write_bytes(uncalculated)
    office = programs.system_program("soffice", "libreoffice-calc-nogui")
    options = [f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless", "--convert-to", "xlsx"]
    subprocess.run(
        [office, *options, "--outdir", folder / "out", folder / "book.xlsx"], check=True, capture_output=True
    )
    return (folder / "out/book.xlsx").read_bytes()


def over(tenant, name, content, headers=None, **source):
    tenant.put(f"/files/{name}", content=content, headers=headers).raise_for_status()
    return tenant.run(loop("each", render("say"), source={"file": f"/{name}", **source}, collect="loopElement"))


def rows(batch):
    assert batch["status"] == "success", batch["error"]
    return action(batch, "each")["result"]["results"]


def test_a_sheet_gives_what_it_shows(tenant, workbook):
    batch = over(tenant, "a.xlsx", workbook)
    assert rows(batch) == ROWS and "not Notes, Broken" in batch["warnings"][0]["message"]
    assert rows(over(tenant, "a.bin", workbook, format="xlsx", sheet="notes")) == [{"by": "Ada", "for": "Grace"}]


def test_what_a_sheet_does_not_hold_is_not_read_as_blank(tenant, workbook, uncalculated):
    for content, source, cause in (
        (workbook, {"sheet": "Broken"}, "row 2: for: '#DIV/0!' is an error in the workbook"),
        (workbook, {"sheet": "Other"}, "no sheet 'Other'; it has Sheet, Notes, Broken"),
        (uncalculated, {}, "row 4: total: '=' is a formula with no saved result"),
        (workbook[:500], {}, "not a readable .xlsx workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "has a password, or is an old .xls"),
    ):
        batch = over(tenant, "a.xlsx", content, **source)
        assert batch["error"]["code"] == "bad_file" and cause in batch["error"]["message"]


def test_an_import_gives_cells_the_types_of_their_fields(tenant, workbook):
    types = {"sku": "integer", "zip": "string", "price": "string", "total": "number", "paid": "boolean"}
    fields = {name: {"type": kind} for name, kind in types.items()} | {"day": {"type": "string", "format": "date"}}
    expect(tenant.put("/entities/order", json={"schema": {"properties": fields}}), 201)
    path, headers = "/records/order/import?decimal=comma", {"Content-Type": XLSX_TYPE}
    report = expect(tenant.post(path, content=workbook, headers=headers), 200)
    assert report["unread_sheets"] == ["Notes", "Broken"]
    assert [(each["sheet_row"], "has a time of day" in each["message"]) for each in report["failed"]] == [(6, True)]
    assert [each["data"] for each in tenant.items("/records/order")] == [ROWS[0] | {"sku": 7, "price": "1.234"}]
    assert tenant.post(f"{path}&sheet=Other", content=workbook, headers=headers).status_code == 400


def test_text_files_are_read_in_their_format_and_charset(tenant):
    both = [{"city": "Köln", "code": "007"}]
    latin = {"Content-Type": "text/csv; charset=windows-1252"}
    assert rows(over(tenant, "a.CSV", "Export\r\n\r\ncity;code\r\nKöln;007\r\n".encode("cp1252"), latin)) == both
    assert rows(over(tenant, "a.jsonl", '\n{"city": "Köln", "code": "007"}\n'.encode("utf-8-sig"))) == both
    assert rows(over(tenant, "a.json", '[{"city": "Köln", "code": "007"}]'.encode("utf-16"))) == both
    assert rows(over(tenant, "a.csv", b"")) == []


def test_a_bad_row_fails_the_loop_before_any_element_starts(tenant):
    batch = over(tenant, "a.csv", b"name,city\nAda,London\nGrace,New York,NY\nAlan,Wilmslow\n")
    assert batch["error"]["message"].startswith("source: /a.csv: row 3: the header has 2 cells")
    assert tenant.elements(batch["id"]) == []
    assert "set format" in over(tenant, "a.txt", b"x")["error"]["message"]
    assert "set format: ndjson" in over(tenant, "a.json", b"{}\n{}")["error"]["message"]


def test_a_guess_at_the_header_is_told_and_can_be_overruled(tenant):
    titled, years = b"Sales by year\nsku,city\n7,Oslo\n", b"sku,2030,2031\n7,1,2\n"
    assert "row 2 of /a.csv was taken as the header" in over(tenant, "a.csv", titled)["warnings"][0]["message"]
    assert over(tenant, "a.csv", titled, header_row=2)["warnings"] == []
    assert "source.header_row" in over(tenant, "a.csv", years)["error"]["message"]
    assert rows(over(tenant, "a.csv", years, header_row=1)) == [{"sku": "7", "2030": "1", "2031": "2"}]


def test_a_row_that_no_spreadsheet_has_is_refused(tenant, uncalculated):
    with ZipFile(io.BytesIO(uncalculated)) as book, ZipFile(far := io.BytesIO(), "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(b'<row r="2"', b'<row r="15000000"'))
    assert "more rows than" in over(tenant, "a.xlsx", far.getvalue(), sheet="Notes")["error"]["message"]
