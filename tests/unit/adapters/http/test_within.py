import pytest

from hookline.adapters.http.urls import check_within, parse_url
from hookline.model.errors import MalformedError

HOME = parse_url("https://crm.example/v2/")


@pytest.mark.parametrize("path", ["/v2", "/v2?x=/../..", "/v2/a/../b", "/v2/a%2Fb", "/v2//a", ":443/v2/a;b"])
def test_a_url_under_the_connections_passes(path):
    assert check_within(HOME, parse_url(f"https://CRM.example{path}")) is None


@pytest.mark.parametrize(
    "rest",
    [
        "/v20",
        "/",
        "/v2/..",
        "/v2/%2e%2E/x",
        "/v2/%252e%252e/x",
        "/v2/..%2fx",
        "/v2/..\\x",
        "/v2/..;/x",
        ":444/v2",
        ".evil.example/v2",
    ],
)
def test_one_that_any_server_might_read_as_outside_is_refused(rest):
    with pytest.raises(MalformedError, match="leaves"):
        check_within(HOME, parse_url(f"https://crm.example{rest}"))
