"""Kernels that were not in the cache on import, put off so that they can be compiled side by side.

Every command imports this, so it does not import Numba.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Name = tuple[str, str]
"""A kernel's module, and its name there."""
Fill = Callable[[list[Name]], None]
"""Gets these kernels into the cache somehow. Whatever it leaves out is compiled in this process."""


class NotCachedError(Exception):
    """The kernel would have to be compiled."""


@dataclass(frozen=True, eq=False)
class _Kernel:
    dispatcher: Any
    signatures: Sequence[str]

    @property
    def name(self) -> Name:
        return self.dispatcher.py_func.__module__, self.dispatcher.py_func.__qualname__

    def build(self, cached_only: bool) -> None:
        self.dispatcher._cache.required = cached_only
        for signature in self.signatures:
            self.dispatcher.compile(signature)
        self.dispatcher.disable_compile()


class Backlog:
    def __init__(self) -> None:
        self.fill: Fill | None = None
        """While this is set, kernels wait until one of them is called."""
        self._waiting: list[_Kernel] = []
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def gathered(self, fill: Fill) -> Iterator[None]:
        """Sets `fill` for a while, and leaves no kernel waiting unless there is an error."""
        outer, self.fill = self.fill, fill
        try:
            yield
            self.clear()
        finally:
            self.fill = outer

    def add(self, dispatcher: Any, signatures: Sequence[str]) -> None:
        """Load a new kernel. If it is not in the cache, compile it or put it off."""
        kernel = _Kernel(dispatcher, signatures)
        try:
            kernel.build(cached_only=self.fill is not None)
        except NotCachedError:
            self._put_off(kernel)

    def compile_here(self, name: Name) -> None:
        for kernel in [kernel for kernel in self._waiting if kernel.name == name]:
            self._finish(kernel)

    def clear(self) -> None:
        with self._lock:
            names = [kernel.name for kernel in self._waiting if kernel.dispatcher._cache.writable]
            if names and self.fill:
                self.fill(names)
            while self._waiting:
                self._finish(self._waiting[0])

    def _put_off(self, kernel: _Kernel) -> None:
        """Numba would compile it for the types of its first call, from Python or from another kernel."""

        def called(*_: object, **__: object) -> Any:
            self.clear()
            return kernel.dispatcher

        def typed(*call: object) -> Any:
            self._finish(kernel)
            return kernel.dispatcher.get_call_template(*call)

        kernel.dispatcher._compile_for_args, kernel.dispatcher.get_call_template = called, typed
        self._waiting.append(kernel)

    def _finish(self, kernel: _Kernel) -> None:
        kernel.build(cached_only=False)
        del kernel.dispatcher._compile_for_args, kernel.dispatcher.get_call_template
        self._waiting.remove(kernel)


BACKLOG = Backlog()
