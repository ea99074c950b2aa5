import pytest

from hookline.adapters.http.urls import parse_location, parse_url
from hookline.model.errors import MalformedError


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("http://a.example/a%2Fb/%2e%2E/%41?q=%26+%2b&r[]=1#part", "http://a.example/a%2Fb/%2e%2E/%41?q=%26+%2b&r[]=1"),
        ("http://a.example/é b/5%?q={é b}", "http://a.example/%C3%A9%20b/5%25?q=%7B%C3%A9%20b%7D"),
        ("HTTPS://Bücher.Example:443/a", "https://xn--bcher-kva.example/a"),
        ("http://u:p@[0:0::1]:81/a", "http://[::1]:81/a"),
        ("http://my_service./a", "http://my_service./a"),
    ],
)
def test_what_is_sent(text, sent):
    assert str(parse_url(text).url) == sent


@pytest.mark.parametrize("host", ["127.1", "2130706433", "0x7F.0.0.1", "0177.0.0.1", "127.0.0.1.", "１２７。0。0。1"])
def test_an_address_has_one_spelling(host):
    assert parse_url(f"http://{host}/").host == "127.0.0.1"


@pytest.mark.parametrize(
    "text",
    [
        *("", "a.example/s3cret", "user:s3cret@a.example", "ftp://a.example/s3cret", "http:///s3cret"),
        *("http://user:s3cret/x@a.example", "http://a.example:65536", "http://a..example", "http://a b"),
        *("http://[::1", "http://[:::]", "http://999.0.0.1", "http://1.2.3.4.5", f"http://{'a' * 64}.example"),
        *("http://a.example/s3cret\n", "http://a.example/\ud800", "http://a.example\\b"),
    ],
    ids=ascii,
)
def test_an_invalid_url_is_refused_without_being_shown(text):
    with pytest.raises(MalformedError, match="the URL") as caught:
        parse_url(text)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("location", "sent"),
    [
        ("../c%2Fd?x=1", "https://a.example/c%2Fd?x=1"),
        ("?page=2", "https://a.example/a%2Fb/c?page=2"),
        ("//b.example/caf\udce9", "https://b.example/caf%E9"),
    ],
    ids=ascii,
)
def test_locations(location, sent):
    assert str(parse_location(parse_url("https://a.example/a%2Fb/c?page=1"), location).url) == sent
