"""UDP and TCP."""

import contextlib
import errno
import os
import socket
import struct
import time

from lobula.bridge.links.base import Link

_CONNECT_S = 2.0


def _bound(kind: int, place: tuple[str, int]) -> socket.socket:
    bound = socket.socket(socket.AF_INET, kind | socket.SOCK_NONBLOCK)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
    try:
        bound.bind(place)
    except OSError:
        bound.close()
        raise
    return bound


class UdpLink(Link):
    """Sends to `place`, or listens there and answers whoever it has heard lately."""

    _PEER_S = 10.0
    _MAX_PEERS = 8

    def __init__(self, address: str, place: tuple[str, int], listen: bool) -> None:
        super().__init__(address)
        self._peers: dict[tuple[str, int], float] = {} if listen else {place: float("inf")}
        self._place, self._listen = place, listen
        self._handle = self._open()

    def _open(self) -> socket.socket:
        if self._listen:
            return _bound(socket.SOCK_DGRAM, self._place)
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
        self._server = _bound(socket.SOCK_STREAM, place) if listen else None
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
