"""What every kind of link does: reopening, and throwing away what is not delivered in time."""

import contextlib
import errno
import fcntl
import logging
import os
import struct
import termios
import time
from abc import ABC, abstractmethod
from collections import deque
from typing import Any

log = logging.getLogger(__name__)

_RETRY_S = 0.5
_READ_BYTES = 4096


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
