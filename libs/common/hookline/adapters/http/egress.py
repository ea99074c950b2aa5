"""Jobs reach public addresses only, plus the ranges of `HOOKLINE_EGRESS_ALLOW`."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from aiohttp import AddrInfoType
from aiohttp.abc import AbstractResolver, ResolveResult

from hookline.adapters.http.names import Names
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError

# Spelled out, because what `is_global` answers changes between Python's patch releases and includes multicast.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "0.0.0.0/8",  # this host
        "10.0.0.0/8",  # private
        "100.64.0.0/10",  # carrier-grade NAT
        "127.0.0.0/8",  # loopback
        "168.63.129.16/32",  # Azure's host services, which only its own machines reach
        "169.254.0.0/16",  # link-local, with most clouds' metadata services
        "172.16.0.0/12",  # private
        "192.0.0.0/24",  # protocol assignments
        "192.0.2.0/24",  # documentation
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",  # private
        "198.18.0.0/15",  # benchmarking
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/3",  # multicast, reserved and broadcast
        "2001::/23",  # protocol assignments, with Teredo
        "2001:db8::/32",  # documentation
        "2002::/16",  # 6to4, a tunnel to any IPv4 address
        "3fff::/20",  # documentation
    )
]
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_NUMERIC = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV


class EgressError(HooklineError):
    diagnosis = Diagnosis(ErrorCode.EGRESS, "the address is not public, nor in HOOKLINE_EGRESS_ALLOW")

    def __init__(self) -> None:
        # The message leaves out the address: a tenant must not learn what an internal name resolves to.
        super().__init__("its address is not public, and not in HOOKLINE_EGRESS_ALLOW")


def is_allowed(address: str | IPv4Address | IPv6Address, allow: Sequence[IPv4Network | IPv6Network]) -> bool:
    """An IPv6 address that stands for an IPv4 one is judged as that one. Text that is no address is not allowed."""
    try:
        target = ip_address(address)
    except ValueError:
        return False
    if isinstance(target, IPv6Address) and (target.ipv4_mapped is not None or target in _NAT64):
        target = IPv4Address(target.packed[-4:])
    if any(target in network for network in allow):
        return True
    if target.version == 6 and target not in _GLOBAL_UNICAST:
        return False
    return not any(target in network for network in _NOT_PUBLIC)


class EgressGuard(AbstractResolver):
    """The resolver and the socket factory of an aiohttp connector."""

    def __init__(self, allow: Sequence[IPv4Network | IPv6Network]) -> None:
        self._allow = allow
        self._names = Names()

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        """Returns only the allowed addresses, so that a refused one never hides why connecting to the others failed."""
        allowed = [
            ResolveResult(hostname=host, host=address, port=port, family=its_family, proto=0, flags=_NUMERIC)
            for its_family, address in await self._names.look_up(host, family)
            if is_allowed(address, self._allow)
        ]
        if not allowed:
            raise EgressError
        return allowed

    async def check_every_address(self, host: str) -> None:
        """For a request through a proxy, which may pick any of them."""
        try:
            addresses = [str(ip_address(host))]
        except ValueError:
            addresses = [address for _, address in await self._names.look_up(host, socket.AF_UNSPEC)]
        if not all(is_allowed(address, self._allow) for address in addresses):
            raise EgressError

    async def close(self) -> None:
        self._names.close()

    def open_socket(self, address_info: AddrInfoType) -> socket.socket:
        """Every connection starts here, those to literal addresses too, which no resolver sees."""
        family, kind, protocol, _, address = address_info
        if not is_allowed(str(address[0]), self._allow):
            raise EgressError
        return socket.socket(family, kind, protocol)
