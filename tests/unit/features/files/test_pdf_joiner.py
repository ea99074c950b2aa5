import pytest
from pypdf import PdfReader, PdfWriter
from pypdf.generic import ArrayObject, BooleanObject, DictionaryObject, NameObject, NumberObject, TextStringObject

from hookline.features.files.pdf_joiner import join, part_path, result_path


def as_pdf(value):
    match value:
        case dict():
            return DictionaryObject({NameObject(f"/{key}"): as_pdf(item) for key, item in value.items()})
        case list():
            return ArrayObject(map(as_pdf, value))
        case bool():
            return BooleanObject(value)
        case int():
            return NumberObject(value)
        case str():
            return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return value


def form(*fields, **settings):
    """Each field is a dotted name and a value."""
    writer = PdfWriter()
    page, roots, widgets = writer.add_blank_page(100, 100), [], []
    for name, value in fields:
        *groups, leaf = name.split(".")
        field = writer._add_object(as_pdf({"Subtype": "/Widget", "FT": "/Tx", "T": leaf, "V": value, "Rect": [0] * 4}))
        widgets.append(field)
        for group in reversed(groups):
            parent = writer._add_object(as_pdf({"Kids": [field]} | ({"T": group} if group else {})))
            field.get_object()[NameObject("/Parent")], field = parent, parent
        roots.append(field)
    page[NameObject("/Annots")] = as_pdf(widgets)
    writer.root_object[NameObject("/AcroForm")] = as_pdf({"Fields": roots, **settings})
    return writer


@pytest.fixture
def merged(tmp_path):
    def merge(*parts):
        for index, part in enumerate(parts):
            part.write(part_path(tmp_path, index))
        assert join(tmp_path, len(parts)) is None
        return PdfReader(result_path(tmp_path))

    return merge


def values(reader):
    return {name: field["/V"] for name, field in reader.get_fields().items() if "/V" in field}


def test_fields_that_share_a_name_keep_their_own_values(merged):
    parts = [form(("name", who), ("home.city", city)) for who, city in (("Ada", "Ely"), ("Bo", "Ulm"), ("Cy", "Pau"))]
    assert values(merged(*parts, form(("signed", "yes")))) == {
        "name": "Ada",
        "name_2": "Bo",
        "name_3": "Cy",
        "home.city": "Ely",
        "home_2.city": "Ulm",
        "home_3.city": "Pau",
        "signed": "yes",
    }


def test_a_new_name_takes_nobodys(merged):
    found = values(merged(form(("a", "1")), form(("a", "2"), ("a_2", "3")), form(("a_3", "4"))))
    assert found == {"a": "1", "a_3": "2", "a_2": "3", "a_3_3": "4"}


def test_a_field_that_one_part_shows_twice_stays_one(merged):
    reader = merged(form(("a", "1")), form(("a", "2"), (".a", "2")))
    assert [widget.get_object()["/T"] for widget in reader.pages[1]["/Annots"]] == ["a_2", "a_2"]


def test_a_later_form_keeps_what_its_values_are_drawn_with(merged):
    later = form(("b", "2"), NeedAppearances=True, DR={"Font": {"Own": {"BaseFont": "/Courier"}}})
    settings = merged(form(("a", "1"), NeedAppearances=False), later).root_object["/AcroForm"]
    assert settings["/NeedAppearances"].value and settings["/DR"]["/Font"]["/Own"]["/BaseFont"] == "/Courier"


@pytest.mark.parametrize("target", [{"Dest": "terms"}, {"A": {"S": "/GoTo", "D": "terms"}}])
def test_a_link_to_a_name_that_parts_share_stays_in_its_part(merged, target):
    def linked():
        writer = PdfWriter()
        first, _ = writer.add_blank_page(100, 100), writer.add_blank_page(100, 100)
        writer.add_named_destination("terms", 1)
        first[NameObject("/Annots")] = as_pdf([writer._add_object(as_pdf({"Subtype": "/Link", **target}))])
        return writer

    reader = merged(linked(), linked())
    links = [reader.pages[number]["/Annots"][0].get_object() for number in (0, 2)]
    places = [link["/Dest"] if "/Dest" in link else link["/A"]["/D"] for link in links]
    assert [reader.get_page_number(place[0].get_object()) for place in places] == [1, 3]
