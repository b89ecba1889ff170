"""The outcome of a check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "skip", "warn", "fail"]
    found: str
    remedy: str | None = None
