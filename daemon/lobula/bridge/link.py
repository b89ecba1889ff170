"""Bytes to and from the autopilot. A link never blocks, opens itself again, and keeps nothing for later.

pymavlink's own connections wait while they reconnect and let the kernel queue without limit, so only its
spelling of addresses is kept.
"""

import contextlib
import errno
import fcntl
import logging
import os
import re
import socket
import struct
import termios
import time
from abc import ABC, abstractmethod
from collections import deque
from pathlib import Path
from typing import Any

from lobula_models.errors import InputError

log = logging.getLogger(__name__)

_RETRY_S = 0.5
_CONNECT_S = 2.0
_READ_BYTES = 4096
_BITS_PER_BYTE = 10
_LONGEST_PACKET_BYTES = 280
_EXAMPLES = "/dev/serial0, udpout:HOST:PORT, udpin:HOST:PORT or tcp:HOST:PORT"
_NETWORK = re.compile(r"(?:(udp|udpin|udpout|udpbcast|tcp|tcpin):)?([^:/]*):(\d{1,5})")


class Link(ABC):
    """Subclasses raise OSError for whatever goes wrong, and are then closed and opened again."""

    bytes_per_s = float("inf")
    _stall_s = float("inf")
    """What the kernel has not delivered in this time is thrown away."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.problem: str | None = None
        self.dropped = 0
        self._handle: Any = None
        self._retry_s = 0.0
        self._written = 0
        self._queued: deque[tuple[int, float]] = deque()

    @abstractmethod
    def _open(self) -> Any:
        """Something with `fileno` and `close`, or None if the other end is not there yet."""

    def _receive(self) -> bytes:
        if not (data := os.read(self._handle.fileno(), _READ_BYTES)):
            raise OSError(errno.EPIPE, "the other end has gone")
        return data

    def _transmit(self, packet: bytes) -> int:
        return os.write(self._handle.fileno(), packet)

    def _discard_unsent(self) -> None:
        raise OSError(errno.ENOBUFS, "the other end is not reading")

    def fileno(self) -> int | None:
        """What to wait on before `read`. A closed link is tried again here."""
        if self._handle is None and time.monotonic() >= self._retry_s:
            try:
                self._handle = self._open()
            except OSError as error:
                self._fail(error)
        return None if self._handle is None else int(self._handle.fileno())

    def read(self) -> bytes:
        try:
            data = b"" if self._handle is None else self._receive()
        except BlockingIOError:
            return b""
        except OSError as error:
            self._fail(error)
            return b""
        if data and self.problem:
            log.warning("%s is back", self.address)
            self.problem = None
        return data

    def write(self, packet: bytes) -> bool:
        """Whether the packet is on its way. If not, it is lost."""
        try:
            if self._handle is not None:
                with contextlib.suppress(BlockingIOError):
                    if not self._stalled() and self._transmit(packet) == len(packet):
                        self._note_written(len(packet))
                        return True
                self._queued.clear()
                self._discard_unsent()
        except OSError as error:
            self._fail(error)
        self.dropped += 1
        return False

    def close(self) -> None:
        handle, self._handle = self._handle, None
        self._queued.clear()
        if handle is not None:
            handle.close()

    def _note_written(self, count: int) -> None:
        self._written += count
        if self._stall_s < float("inf"):
            self._queued.append((self._written, time.monotonic()))

    def _unsent_bytes(self) -> int:
        return int(struct.unpack("i", fcntl.ioctl(self._handle.fileno(), termios.TIOCOUTQ, bytes(4)))[0])

    def _stalled(self) -> bool:
        if self._queued:
            delivered = self._written - self._unsent_bytes()
            while self._queued and self._queued[0][0] <= delivered:
                self._queued.popleft()
        return bool(self._queued) and time.monotonic() - self._queued[0][1] > self._stall_s

    def _fail(self, error: OSError) -> None:
        self.close()
        self._retry_s = time.monotonic() + _RETRY_S
        if self.problem is None:
            log.warning("%s: %s (trying again)", self.address, error.strerror or error)
        self.problem = str(error.strerror or error)


class SerialLink(Link):
    def __init__(self, path: str, baud: int, patient: bool) -> None:
        super().__init__(path)
        self.bytes_per_s = baud / _BITS_PER_BYTE
        self._stall_s = 0.1 + _LONGEST_PACKET_BYTES / self.bytes_per_s
        self._baud = baud
        if not Path(path).is_char_device() and (Path(path).exists() or "/" not in path):
            raise InputError(f"{path} is not a serial port or a network address; give one of {_EXAMPLES}")
        try:
            self._handle = self._open()
        except OSError as error:
            if error.errno == errno.EACCES:
                raise InputError(f"no permission for {path}; join its group, usually dialout") from None
            if error.errno in (errno.EAGAIN, errno.EBUSY):
                raise InputError(
                    f"{path} is in use; stop the other program, as with `sudo systemctl stop lobula-bridge`"
                ) from None
            if error.errno != errno.ENOENT:
                raise InputError(f"cannot use {path}: {error.strerror}; check the port and --baud") from None
            if not patient:
                raise InputError(
                    f"{path} does not exist; plug the autopilot in, or give one of {_EXAMPLES}"
                ) from None
            self._fail(error)

    def _open(self) -> Any:
        import serial

        try:
            # Without `inter_byte_timeout`, an empty port would read as one that has been unplugged.
            return serial.Serial(self.address, self._baud, timeout=0, inter_byte_timeout=0, exclusive=True)
        except (serial.SerialException, termios.error, ValueError) as error:
            code = getattr(error, "errno", None) or errno.EINVAL
            raise OSError(code, os.strerror(code)) from None

    def _discard_unsent(self) -> None:
        with contextlib.suppress(termios.error):
            termios.tcflush(self._handle.fileno(), termios.TCOFLUSH)

    def close(self) -> None:
        # Closing would otherwise wait for a stuck port to drain.
        if self._handle is not None and self._queued:
            self._discard_unsent()
        super().close()


def _bound(kind: int, address: str, place: tuple[str, int]) -> socket.socket:
    bound = socket.socket(socket.AF_INET, kind | socket.SOCK_NONBLOCK)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
    try:
        bound.bind(place)
    except OSError as error:
        bound.close()
        raise InputError(f"cannot listen on {address}: {error.strerror}; choose another address") from None
    return bound


class UdpLink(Link):
    """Sends to `place`, or listens there and answers whoever it has heard lately."""

    _PEER_S = 10.0
    _MAX_PEERS = 8

    def __init__(self, address: str, place: tuple[str, int], listen: bool) -> None:
        super().__init__(address)
        self._peers: dict[tuple[str, int], float] = {} if listen else {place: float("inf")}
        self._listen = listen
        self._handle = _bound(socket.SOCK_DGRAM, address, place) if listen else self._open()

    def _open(self) -> socket.socket:
        opened = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, self.address.startswith("udpbcast:"))
        return opened

    def _receive(self) -> bytes:
        data, peer = self._handle.recvfrom(65_536)
        if self._listen:
            self._peers.pop(peer, None)
            self._peers[peer] = now_s = time.monotonic()
            oldest = next(iter(self._peers))
            if len(self._peers) > self._MAX_PEERS or now_s - self._peers[oldest] > self._PEER_S:
                del self._peers[oldest]
        return bytes(data)

    def _transmit(self, packet: bytes) -> int:
        sent = 0
        for peer in self._peers:
            # A network that is down may come back, and the socket stays good meanwhile.
            with contextlib.suppress(OSError):
                sent = self._handle.sendto(packet, peer)
        return sent

    def _discard_unsent(self) -> None:
        """Datagrams do not wait for a reader."""


class TcpLink(Link):
    """Connects to `place`, or listens there for one client at a time."""

    # Longer than a delayed acknowledgement.
    _stall_s = 0.3

    def __init__(self, address: str, place: tuple[str, int], listen: bool) -> None:
        super().__init__(address)
        self._place = place
        self._server = _bound(socket.SOCK_STREAM, address, place) if listen else None
        self._connecting: tuple[socket.socket, float] | None = None
        if self._server:
            self._server.listen(1)

    def _open(self) -> socket.socket | None:
        try:
            opened = self._server.accept()[0] if self._server else self._connect()
        except BlockingIOError:
            return None
        opened.setblocking(False)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        # Closing resets the connection, so that what is unsent is never delivered.
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return opened

    def _connect(self) -> socket.socket:
        if self._connecting is None:
            fresh = socket.socket(socket.AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            self._connecting = fresh, time.monotonic() + _CONNECT_S
        attempt, deadline_s = self._connecting
        code = attempt.connect_ex(self._place)
        if code in (errno.EINPROGRESS, errno.EALREADY):
            if time.monotonic() < deadline_s:
                raise BlockingIOError
            code = errno.ETIMEDOUT
        self._connecting = None
        if code not in (0, errno.EISCONN):
            attempt.close()
            raise OSError(code, os.strerror(code))
        return attempt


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
        return kind(address, place, listen=scheme in ("udp", "udpin", "tcpin"))
    path, _, speed = address.rpartition(",")
    if speed.isdecimal() and int(speed):
        return SerialLink(path, int(speed), patient)
    return SerialLink(address, baud, patient)
