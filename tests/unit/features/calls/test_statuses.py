import pytest

from hookline.model.statuses import parse_accept_status, retry_after_s

NOW_S = 784_111_747  # Sun, 06 Nov 1994 08:49:07 GMT


def test_accepted_statuses():
    accepts = parse_accept_status("2**, 409,50*")
    assert [status for status in range(1000) if accepts(status)] == [*range(200, 300), 409, *range(500, 510)]


@pytest.mark.parametrize("part", ["", "2*", "600", "2000", "ok", "200-299", "٢٠٠"])
def test_a_bad_part_is_named(part):
    with pytest.raises(ValueError, match=r"is not a status") as caught:
        parse_accept_status(f"200, {part}")
    assert str(caught.value).startswith(repr(part))


@pytest.mark.parametrize(
    ("header", "wait_s"),
    [
        (" 3 ", 3),
        ("1.5", 1.5),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 30),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 30),
        ("Sun Nov  6 08:49:37 1994", 30),
        ("Sat, 05 Nov 1994 08:49:37 GMT", 0),
    ],
)
def test_retry_after(header, wait_s):
    assert retry_after_s(header, NOW_S) == wait_s


@pytest.mark.parametrize(
    "header", [None, "", "soon", "-1", "nan", "²", "9" * 400, "31 Feb 2020 0:0", f"1 Jan {'9' * 30} 0:0", ", , , , ,"]
)
def test_an_unreadable_retry_after_is_none(header):
    assert retry_after_s(header, NOW_S) is None
