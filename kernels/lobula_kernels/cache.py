"""Numba's cache of compiled kernels, made fit for a board.

Numba's own raises if no folder is writable, ignores a compiled cache on a read-only disk, and fails for good on
a file that a power cut has left empty. Here each of those costs at most a compile. It also misses an edit to a
helper in another file, which here makes the kernel stale.
"""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba import config
from numba.core import caching
from numba.core.runtime import rtsys

from lobula_kernels.backlog import NotCachedError


@dataclass
class Counts:
    loaded: int = 0
    compiled: int = 0
    unsaved: int = 0


COUNTS = Counts()
"""Of this process's kernels so far."""

_IMPORT = re.compile(r"^from lobula_kernels\.([\w.]+) import", re.MULTILINE)
# These decide when a kernel is compiled, and not to what.
_UNSTAMPED = {"backlog", "cache"}


@functools.cache
def _stamp(source: str) -> str:
    """A digest of a module's text and of all that it imports from this package."""
    modules = sorted(set(_IMPORT.findall(source)) - _UNSTAMPED)
    paths = [Path(__file__).parent / f"{module.replace('.', '/')}.py" for module in modules]
    stamps = [_stamp(path.read_text("utf-8")) for path in paths]
    return hashlib.sha256("".join([source, *stamps]).encode()).hexdigest()


class _LeanFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def rebuild(self, context: Any, stored: Any) -> Any:
        """Numba keeps each kernel's parsed code, 30 MiB in all, in case a new kernel should call it."""
        compiled = super().rebuild(context, stored)
        _, _, (_, bitcode) = stored[0]
        compiled.library._shared_module.close()
        compiled.library._get_module_for_linking = functools.partial(binding.parse_bitcode, bitcode)
        return compiled._replace(type_annotation=None)


def _cache_at(numba_locator: Any) -> Any:
    """Numba's cache class for one kind of folder, whether or not that can be written."""

    class Locator(numba_locator):  # type: ignore[misc]
        @classmethod
        def from_function(cls, function: Any, file: str) -> Any:
            return cls(function, file)

        def get_source_stamp(self) -> str:
            return _stamp(Path(self._py_file).read_text("utf-8"))

    class Files(_LeanFiles):
        _locator_classes = (Locator,)

    class Cache(caching.FunctionCache):  # type: ignore[misc]
        _impl_class = Files

    return Cache


# NUMBA_CACHE_DIR, __pycache__ beside the source, and the user's cache folder. Their names vary by release.
_CHOSEN, _BESIDE_SOURCE, _USERS = map(_cache_at, caching.CompileResultCacheImpl._locator_classes[:3])


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Reads from Numba's folders in its order, up to the first writable one, and saves to that."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.required = False
        """If set, a miss raises `NotCachedError` and so compiles nothing."""
        self._missed = False

    @property
    def writable(self) -> bool:
        with contextlib.suppress(IndexError, OSError):
            list(self._caches())[-1]._impl.locator.ensure_cache_path()
            return True
        return False

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Of all that Numba sets up before it loads, compiled code needs only the allocator. The rest is the
        # compiler's, and would only make every start slower and larger.
        rtsys.initialize(context)
        for cache in self._caches():
            # Unpickling a damaged file can raise anything.
            with contextlib.suppress(Exception):
                if (compiled := cache._load_overload(signature, context)) is not None:
                    COUNTS.loaded += not self._missed
                    COUNTS.compiled += self._missed
                    return compiled
        self._missed = True
        if self.required:
            raise NotCachedError
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        COUNTS.compiled += 1
        caches = list(self._caches())
        try:
            self._save(caches[-1], signature, compiled)
        except (IndexError, OSError):
            COUNTS.unsaved += 1

    @staticmethod
    def _save(cache: Any, signature: Any, compiled: Any) -> None:
        files = cache._cache_file
        try:
            current = set(files._load_index().values())
        except Exception:
            # Saving reads the index first, so a damaged one has to be emptied.
            current = set()
            cache.flush()
        # The index is written first. After a full disk or a kill, it must not point at an older kernel's code.
        for path in Path(files._cache_path).glob(files._data_name_pattern.replace("{number:d}", "*")):
            if path.name not in current:
                path.unlink(missing_ok=True)
        cache.save_overload(signature, compiled)

    def _caches(self) -> Iterator[Any]:
        for kind in (_CHOSEN, _BESIDE_SOURCE, _USERS)[0 if config.CACHE_DIR else 1 :]:
            with contextlib.suppress(OSError):
                yield (cache := kind(self._function))
                cache._impl.locator.ensure_cache_path()
                return
