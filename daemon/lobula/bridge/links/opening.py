"""From an address to its kind of link."""

import re
import socket

from lobula.bridge.links.base import Link
from lobula.bridge.links.sockets import TcpLink, UdpLink
from lobula.bridge.links.uart import SerialLink
from lobula_models.errors import InputError

_NETWORK = re.compile(r"(?:(udp|udpin|udpout|udpbcast|tcp|tcpin):)?([^:/]*):(\d{1,5})")


def open_link(address: str, baud: int, patient: bool = False) -> Link:
    """`address` as pymavlink spells it. If `patient`, a serial port that is not there yet is waited for."""
    if network := _NETWORK.fullmatch(address):
        scheme, host, port = network[1] or "udp", network[2], int(network[3])
        if not 0 < port < 2**16:
            raise InputError(f"{address} has no such port; give one from 1 to 65535")
        try:
            place = socket.gethostbyname(host), port
        except (OSError, UnicodeError):
            raise InputError(f"cannot find the host {host}; check its name or give its IP address") from None
        kind = TcpLink if scheme.startswith("tcp") else UdpLink
        try:
            return kind(address, place, listen=scheme in ("udp", "udpin", "tcpin"))
        except OSError as error:
            raise InputError(f"cannot listen on {address}: {error.strerror}; choose another address") from None
    path, _, speed = address.rpartition(",")
    if speed.isdecimal() and int(speed):
        return SerialLink(path, int(speed), patient)
    return SerialLink(address, baud, patient)
