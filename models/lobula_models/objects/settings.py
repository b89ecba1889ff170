"""Settings of the `[objects]` section."""

from dataclasses import dataclass
from pathlib import Path

from lobula_models.setting import Settings, setting


@dataclass(frozen=True)
class ObjectSettings(Settings):
    models: tuple[Path, ...] = setting((), "Files made by `lobula train object`, one for each class.")
    threshold: float | None = setting(
        None, "Lowest score reported; lower finds more and errs more. Unset, each model's own.", 0, 1
    )


THESIS: dict[str, object] = {}
