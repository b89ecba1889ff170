"""Declaring a setting together with its meaning and range, so that each is written once."""

from dataclasses import field, fields
from math import inf, isfinite
from typing import Any, TypeVar

from lobula_models.errors import InputError

_Value = TypeVar("_Value")


def setting(default: _Value, meaning: str, low: float = -inf, high: float = inf) -> _Value:
    """A dataclass field. `meaning` is what `lobula config` prints: give the unit and the trade-off."""
    return field(default=default, metadata={"meaning": meaning, "low": low, "high": high})


class Settings:
    """Base of the frozen dataclasses that hold settings. Numbers are checked against their ranges."""

    def __post_init__(self: Any) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if isinstance(value, int | float) and declared.metadata:
                low, high = declared.metadata["low"], declared.metadata["high"]
                if not (low <= value <= high and isfinite(value)):
                    raise InputError(f"{declared.name} is {value}; give a value from {low:g} to {high:g}")
