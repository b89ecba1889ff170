"""Lobula's Python API. Names are imported when first used, so the command line starts at once."""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lobula.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # `from lobula import network` asks here first for a submodule, which must not load the API.
    if name != "__all__" and importlib.util.find_spec(f"{__name__}.{name}") is not None:
        raise AttributeError(name)
    return getattr(importlib.import_module("lobula.api"), name)
