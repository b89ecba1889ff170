"""A serial port."""

import contextlib
import errno
import os
import termios
from pathlib import Path
from typing import Any

from lobula.bridge.links.base import Link
from lobula_models.errors import InputError

_BITS_PER_BYTE = 10
_LONGEST_PACKET_BYTES = 280
_EXAMPLES = "/dev/serial0, udpout:HOST:PORT, udpin:HOST:PORT or tcp:HOST:PORT"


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
                    f"{path} does not exist; plug the autopilot in, or see `lobula doctor --link {path}`"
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
