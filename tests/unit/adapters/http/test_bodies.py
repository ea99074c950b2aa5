import gzip
import json
import random
import tracemalloc
import zlib

import brotli
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline.adapters.http.bodies import decode_text, media_type, parse_body, parse_form, parse_json
from hookline.adapters.http.receiving import read_limited
from hookline.model.errors import HooklineError, LimitError, MalformedError
from hookline.model.limits import MIB, Limits

LIMITS = Limits()
JSON, XML, FORM = "application/json", "application/xml", "application/x-www-form-urlencoded"


def parse(body, content_type):
    return parse_body(body, media_type(content_type), LIMITS)


def declared(encoding, text):
    return f'<?xml version="1.0" encoding="{encoding}"?><a>{text}</a>'


async def read(body, encoding, max_bytes=MIB, chunk_bytes=65_536):
    async def chunks():
        for start in range(0, len(body), chunk_bytes):
            yield body[start : start + chunk_bytes]

    return await read_limited(chunks(), encoding, Limits(max_body_bytes=max_bytes), "max_body_bytes", "the body")


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (None, ("", None)),
        ('Application/JSON ; Charset="UTF-8"', (JSON, "utf-8")),
        ("text/plain;format=flowed;charset=latin1", ("text/plain", "latin1")),
        ("application/json, application/json", (JSON, None)),
        ("text/plain; charset=", ("text/plain", None)),
    ],
)
def test_media_types(header, expected):
    assert media_type(header) == expected


def test_multipart_is_recognised():
    assert media_type("multipart/form-data; boundary=x").is_multipart and not media_type(FORM).is_multipart


@pytest.mark.parametrize(
    ("body", "content_type", "data"),
    [
        (b"", JSON, None),
        (b"\xef\xbb\xbf", JSON, None),
        (b'\xef\xbb\xbf{"a": 1}\r\n', "application/vnd.api+json", {"a": 1}),
        ('["é"]'.encode("utf-16"), f"{JSON}; charset=utf-16", ["é"]),
        (b'{"a": 1}', None, '{"a": 1}'),
        (b"caf\xe9 \x80", "text/plain; charset=windows-1252", "café €"),
        (b"a=1&b=x+y&b=%C3%A9&c=&d=5%\r\n", FORM, {"a": "1", "b": ["x y", "é"], "c": "", "d": "5%"}),
        (b"a=%E9", f"{FORM}; charset=iso-8859-1", {"a": "é"}),
        (b'<r id="1"><i>a&amp;</i><i/></r>', "text/xml", {"r": {"@id": "1", "i": ["a&", None]}}),
        (b"<!DOCTYPE a><a>1</a>", "application/atom+xml", {"a": "1"}),
        (declared("ISO-8859-1", "é").encode("latin-1"), XML, {"a": "é"}),
        (declared("Shift_JIS", "日本").encode("shift_jis"), XML, {"a": "日本"}),
        (declared("UTF-16", "é").encode("utf-16"), XML, {"a": "é"}),
        (declared("UTF-16", "é").encode(), f"{XML}; charset=utf-8", {"a": "é"}),
        (declared("ISO-8859-1", "é").encode("utf-8-sig"), XML, {"a": "é"}),
        (declared("utf-16", "é").encode(), XML, {"a": "é"}),
        (f"\r\n {declared('ISO-8859-1', '€')}\n\n".encode("cp1252"), XML, {"a": "€"}),
        (b"\n\t[1]\r\n", JSON, [1]),
        (b" \r\n", JSON, None),
        (b" \r\n", XML, None),
        ('["é"]'.encode("utf-16"), JSON, ["é"]),
        ('\ufeff["é"]'.encode("utf-16be"), f"{JSON}; charset=utf-8", ["é"]),
        ("é".encode("utf-8-sig"), "text/plain; charset=iso-8859-1", "é"),
        ("“€”".encode("cp1252"), "text/plain; charset=iso-8859-1", "“€”"),
        ("é".encode("cp1252"), "text/plain; charset=us-ascii", "é"),
        ("①".encode("cp932"), "text/plain; charset=Shift_JIS", "①"),
        ("镕".encode("gbk"), "text/plain; charset=gb2312", "镕"),
        (b"a=%80", f"{FORM}; charset=iso-8859-1", {"a": "€"}),
    ],
)
def test_bodies(body, content_type, data):
    assert parse(body, content_type) == data


@pytest.mark.parametrize(
    ("body", "content_type", "message"),
    [
        (b'{\n "a": }', JSON, "line 2, column 7"),
        (b'["NaN",\n NaN]', JSON, "not finite at line 2, column 2"),
        (b"-Infinity", JSON, "not finite at line 1, column 1"),
        (b'["\\"1e999", 1.5, 1e999]', JSON, "not finite at line 1, column 18"),
        (b"9" * 5000, JSON, "over 4,300 digits"),
        (b"9" * 5000 + b"-", JSON, "over 4,300 digits"),
        (b"caf\xe9", "text/plain", "not valid UTF-8: .* byte 3; name its charset"),
        (b"a=%E9", FORM, "percent-escapes"),
        (b"<a>\n</b>", XML, "mismatched tag: line 2"),
        (b'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', XML, "entities"),
        (b'<!DOCTYPE a SYSTEM "a.dtd"><a>&e;</a>', XML, "entities"),
        (b'<!DOCTYPE a [<!ATTLIST a b CDATA "x">]><a/>', XML, "default attribute"),
        (b"\xff\xfea", "text/plain", "not valid UTF-16"),
        (b"\xd2", "text/plain; charset=greek", "not valid ISO-8859-7"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_body_that_is_not_what_it_says(body, content_type, message):
    with pytest.raises(MalformedError, match=message):
        parse(body, content_type)


@pytest.mark.parametrize("charset", ["nope", "base64", "rot13", "zip", "idna", "punycode", "unicode-escape", "a\0"])
def test_a_label_that_browsers_do_not_know_is_ignored_and_named_if_that_fails(charset):
    media = media_type(f"text/plain; charset={charset}")
    assert decode_text("abé".encode(), media) == "abé"
    with pytest.raises(MalformedError, match=r"charset .* is not known"):
        decode_text(b"ab\xe9", media)


def test_json_comes_back_as_it_went_in():
    text = '{"z": 123456789012345678901234567890, "a": "\\u0000\\ud800", "m": 1.5}'
    assert json.dumps(parse_json(text, LIMITS)) == text


@pytest.mark.parametrize(
    ("content_type", "opening", "closing"), [(JSON, b"[0,", b"]"), (JSON, b'{"a":', b"}"), (XML, b"<a>", b"</a>")]
)
def test_nesting_is_limited(content_type, opening, closing):
    assert parse(opening * 100 + b'"[{"' + closing * 100, content_type)
    for body in (opening * 101 + b"1" + closing * 101, opening * 100_000):
        with pytest.raises(LimitError, match="HOOKLINE_MAX_NESTING"):
            parse(body, content_type)


PIECES = [*b'[ ] { } " \\ : , - . e 1 1e999 NaN <a> </a> & = % %E9 +2AA- \xff \xff\xfe \xef\xbb\xbf \0'.split()]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=6).map(b"".join),
    st.sampled_from([JSON, XML, FORM]),
    st.sampled_from(["", "utf-7", "utf-16", "iso-2022-jp", "iso-2022-kr", "x-user-defined", "\udce9"]),
)
def test_any_bytes_give_data_or_a_message(body, name, charset):
    try:
        data = parse(body, f"{name}; charset={charset}")
    except HooklineError as error:
        assert str(error)
    else:
        assert json.loads(json.dumps(data, allow_nan=False)) == data


def test_a_query_string_is_read_leniently():
    assert parse_form("a=%zz&b=%E9&flag&&a=2;c") == {"a": ["%zz", "2;c"], "b": "\ufffd", "flag": ""}


@pytest.mark.parametrize("chunk_bytes", [1, 7, 65_536])
@pytest.mark.parametrize(
    ("body", "encoding"),
    [
        (b"abcd", None),
        (b"abcd", "identity"),
        (gzip.compress(b"abcd", mtime=0), "GZip"),
        (gzip.compress(b"ab", mtime=0) + gzip.compress(b"cd", mtime=0), "x-gzip"),
        (gzip.compress(b"abcd", mtime=0) + b"\r\n", "gzip"),
        (zlib.compress(b"abcd"), "deflate"),
        (zlib.compress(b"abcd", wbits=9), "deflate"),
        (zlib.compress(b"abcd", wbits=-15), "deflate"),
        (zlib.compress(b"abcd", level=0, wbits=-15), "deflate"),
        (brotli.compress(b"abcd"), "br"),
        (zstandard.compress(b"ab") + zstandard.compress(b"cd"), "zstd"),
    ],
)
async def test_a_stream_may_reach_its_limit_but_not_pass_it(body, encoding, chunk_bytes):
    assert await read(body, encoding, 4, chunk_bytes) == b"abcd"
    with pytest.raises(LimitError, match=r"the body .*HOOKLINE_MAX_BODY_BYTES"):
        await read(body, encoding, 3, chunk_bytes)


async def test_an_empty_stream_is_empty_whatever_its_compression():
    assert await read(b"", "gzip") == b""


COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": lambda data: zlib.compress(data, wbits=-15),
    "br": lambda data: brotli.compress(data, quality=4),
    "zstd": zstandard.compress,
}


@pytest.mark.parametrize("encoding", COMPRESSORS)
async def test_a_long_body_comes_whole_and_one_cut_short_is_refused(encoding):
    body = random.Random(1).randbytes(50_000) + bytes(5 * MIB) + b"end"
    packed = COMPRESSORS[encoding](body)
    assert await read(packed, encoding, 6 * MIB) == body
    with pytest.raises(MalformedError, match="ends early"):
        await read(packed[:-2], encoding, 6 * MIB)


@pytest.mark.parametrize("encoding", COMPRESSORS)
async def test_a_bomb_is_never_inflated(encoding):
    bomb = COMPRESSORS[encoding](bytes(64 * MIB))
    tracemalloc.start()
    try:
        with pytest.raises(LimitError):
            await read(bomb, encoding)
        assert tracemalloc.get_traced_memory()[1] < 16 * MIB
    finally:
        tracemalloc.stop()


async def test_gzip_that_inflates_to_nothing_is_bounded_too():
    with pytest.raises(LimitError):
        await read(gzip.compress(b"") * 1000, "gzip", max_bytes=100)


@pytest.mark.parametrize(
    ("body", "encoding", "message"),
    [
        (b"plain", "gzip", "not valid gzip"),
        (gzip.compress(b"abcd", mtime=0)[:-1], "gzip", "ends early"),
        (gzip.compress(b"abcd", mtime=0) + b"junk", "gzip", "not valid gzip"),
        (b"plain text", "br", "not valid br"),
        (b"plain text", "zstd", "not valid zstd"),
        (b"abcd", "compress", "'compress'"),
    ],
)
async def test_broken_compression(body, encoding, message):
    with pytest.raises(MalformedError, match=message):
        await read(body, encoding)


@pytest.mark.parametrize(
    ("label", "body", "text"),
    [
        ("latin-1", b"\xe9", "é"),
        ("cp850", b"\x82", "é"),
        ("iso-8859-1", b"\x80\x81", "€\x81"),
        ("iso-2022-kr", "한".encode("iso-2022-kr"), "한"),
        ("hz-gb-2312", "你".encode("hz"), "你"),
        ("rot13", b"a", "a"),
    ],
)
def test_pythons_labels_and_a_code_pages_unassigned_bytes_are_read(label, body, text):
    assert decode_text(body, media_type(f"text/plain; charset={label}")) == text
