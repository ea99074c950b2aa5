import pytest

from hookline.adapters.http.headers import check_header
from hookline.model.errors import MalformedError


@pytest.mark.parametrize("value", ["", "a\tb", "Zoë 日本"])
def test_text_is_a_value(value):
    assert check_header("X-A_b.1", value) is None


@pytest.mark.parametrize("name", ["", "X A", "X:", "X\n", "É"])
def test_a_name_is_a_token(name):
    with pytest.raises(MalformedError, match="header name"):
        check_header(name, "a")


@pytest.mark.parametrize("character", ["\r", "\n", "\0", "\x7f", "\x85", "\ud800"], ids=ascii)
def test_a_refused_value_is_not_shown(character):
    with pytest.raises(MalformedError, match="X-Key") as caught:
        check_header("X-Key", f"s3cret{character}")
    assert "s3cret" not in str(caught.value)
