import pytest

from hookline_gateway.console.formatting import share_of


@pytest.mark.parametrize(
    ("part", "whole", "said"),
    [(0, 9, "0%"), (1, 60_000_000, "under 0.01%"), (1, 3, "33.3%"), (9_999, 10_000, "over 99.9%"), (9, 9, "100%")],
)
def test_a_share_is_not_rounded_to_none_or_to_all(part, whole, said):
    assert share_of(part, whole) == said
