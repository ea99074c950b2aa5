from ipaddress import ip_address, ip_network

import pytest

from hookline.adapters.http.egress import is_allowed

PUBLIC = "1.1.1.1 100.128.0.1 172.32.0.1 223.255.255.255 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1"
NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 168.63.129.16 169.254.0.1 172.31.255.255 192.0.0.192 192.0.2.1
    192.88.99.1 192.168.0.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:0.0.0.0 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1.1.1.1
    2002:7f00:1:: 2001::1 2001:db8::1 3fff::1 fc00::1 fe80::1%eth0 fec0::1 ff0e::1
"""


@pytest.mark.parametrize("address", PUBLIC.split())
def test_public_addresses_are_allowed(address):
    assert is_allowed(address, []) and is_allowed(ip_address(address), [])


@pytest.mark.parametrize("address", [*NOT_PUBLIC.split(), "a-name", "127.1", ""])
def test_nothing_else_is(address):
    assert not is_allowed(address, [])


def test_a_range_allows_its_own_addresses_only():
    allow = [ip_network("10.1.0.0/16"), ip_network("fd00::/8")]
    assert all(is_allowed(address, allow) for address in ("10.1.2.3", "::ffff:10.1.2.3", "fd00::1", "1.1.1.1"))
    assert not any(is_allowed(address, allow) for address in ("10.2.0.1", "fc00::1", "::10.1.2.3"))


def test_allowing_all_of_ipv6_does_not_open_ipv4():
    assert not is_allowed("::ffff:127.0.0.1", [ip_network("::/0")])
