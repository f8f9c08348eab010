"""The spelling of a stream's address, and the opening of the UDP port that receives it."""

import errno
import ipaddress
import re
import socket
from contextlib import ExitStack, suppress

from wam.core.errors import SettingError

_ADDRESS = re.compile(r"(?:(?:tcp|udp)://)?(?:\[(?P<v6>[^\]]+)\]|(?P<host>[\w.-]+)):(?P<port>\d+)")
_BUFFER_BYTES = 2**23
"""Datagrams that overflow the system's buffer are lost, so ask for enough to outlast a pause of some seconds."""


def split_address(text: str) -> tuple[str, int] | None:
    """Split a stream's address into its host and port.

    Parameters
    ----------
    text
        `HOST:PORT` or `[IPV6]:PORT`, perhaps after `tcp://` or `udp://`.

    Returns
    -------
    tuple or None
        The host and the port, or None if the text is not an address.

    Examples
    --------
    >>> from wam.pmu.c37118 import split_address
    >>> split_address("localhost:4712")
    ('localhost', 4712)
    """
    found = _ADDRESS.fullmatch(text)
    return (found["v6"] or found["host"], int(found["port"])) if found else None


def split_listen(text: str) -> tuple[str, int, str]:
    """The host, port and interface in `ADDRESS:PORT` or `GROUP:PORT@INTERFACE`. Only a group has an interface."""
    place, _, interface = text.partition("@")
    address = None if place.startswith("tcp://") else split_address(place)
    if not address or not 0 < address[1] <= 0xFFFF:
        wanted = "an address of this machine and a UDP port, such as 192.0.2.10:4713"
        raise SettingError("listen", f"must be {wanted}, not '{text}'.")
    is_group = False
    with suppress(ValueError):
        is_group = ipaddress.ip_address(address[0]).is_multicast
    if is_group and ":" in address[0]:
        raise SettingError("listen", "multicast is received over IPv4 only.")
    if is_group != bool(interface):
        example = "239.1.2.3:4713@192.0.2.10"
        raise SettingError(
            "listen",
            f"a multicast group, and nothing else, takes this machine's address too, as in {example}.",
        )
    return *address, interface


def open_port(host: str, port: int, interface: str = "") -> socket.socket:
    """Bind a UDP socket to this address alone. With an interface, join the multicast group `host` there."""
    with ExitStack() as on_failure:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        own = on_failure.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        with suppress(OSError):
            own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        if interface:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # Others may follow the group too.
            membership = socket.inet_aton(host) + socket.inet_aton(interface)
            own.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        own.bind((host, port))
        own.setblocking(False)
        on_failure.pop_all()
        return own


def listen_at(text: str) -> socket.socket:
    """Open the port that the user named, or say why that cannot be done."""
    try:
        return open_port(*split_listen(text))
    except (OSError, TypeError, UnicodeError) as error:
        cause = {
            errno.EADDRINUSE: "the port is in use",
            errno.EACCES: "you may not use that port",
        }.get(getattr(error, "errno", 0), "that is no address of this machine")
        raise SettingError("listen", f"cannot listen on {text}: {cause}.") from error
