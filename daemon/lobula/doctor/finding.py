"""The outcome of a check."""

from dataclasses import dataclass
from typing import Literal

from lobula.sources.secrets import redact


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "skip", "warn", "fail"]
    found: str
    remedy: str | None = None

    @classmethod
    def of_error(cls, message: str, usual_remedy: str | None = None) -> "Finding":
        """An error's message gives its cause and then, after a semicolon, any remedy."""
        cause, _, remedy = redact(message).partition("; ")
        return cls("fail", cause, remedy or usual_remedy)
