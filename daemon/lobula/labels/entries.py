"""What every label format is read into."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lobula_models.errors import InputError

MAX_LABEL_BYTES = 256 * 2**20
# A mark before exactly three digits may be a decimal mark or a thousands mark.
_THREE_DIGITS = re.compile(r"[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}")


@dataclass(frozen=True)
class Box:
    label: str
    corners: tuple[float, ...]
    """x1, y1, x2, y2."""
    where: str
    """The file and row, for messages."""
    ignored: bool = False

    def __post_init__(self) -> None:
        x1, y1, x2, y2 = self.corners
        if not self.label:
            raise InputError(f"{self.where}: the box has no class; give it one")
        if x2 < x1 or y2 < y1:
            raise InputError(f"{self.where}: the box is inverted; give its top-left corner first")
        if x2 == x1 or y2 == y1:
            raise InputError(f"{self.where}: the box is empty; give it a width and a height, or delete it")


@dataclass
class Entry:
    """One picture and its boxes."""

    path: Path
    where: str
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None
    """What the labels say the picture's size is."""
    relative: bool = False
    """The corners are shares of the picture's size, not pixels."""
    group: str | None = None


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_LABEL_BYTES >> 20} MiB; give fewer labels")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, CSV UTF-8)") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None


def decimal_mark(cells: Iterable[str]) -> str:
    """A comma if some number, such as 10,5, can be read no other way and none says the same of a point."""
    clear = "".join(cell for cell in cells if not _THREE_DIGITS.fullmatch(cell))
    return "," if "," in clear and "." not in clear else "."


def number(value: object, name: str, where: str, mark: str = ".") -> float:
    """A finite number with either decimal mark. Only the file's own `mark` may come before three digits."""
    text = str("" if value is None else value).strip()
    if _THREE_DIGITS.fullmatch(text) and mark not in text:
        raise InputError(
            f"{where}: {name} is {text!r}, which can be read two ways; "
            "write every number with a decimal point and no thousands mark"
        )
    try:
        found = float(text.replace(",", "."))
    except ValueError:
        found = math.nan
    if not math.isfinite(found):
        raise InputError(f"{where}: {name} is {repr(text[:40]) if text else 'missing'}; give a number")
    return found


def find_picture(name: str, folders: Sequence[Path], where: str) -> Path:
    """The picture under the first of the folders that has it."""
    given = name.strip().replace("\\", "/")
    # macOS writes an accent apart from its letter, and other systems join them.
    spellings = dict.fromkeys((given, unicodedata.normalize("NFC", given), unicodedata.normalize("NFD", given)))
    for path in (folder / spelling for folder in folders for spelling in spellings):
        # Unlike pathlib's, this test does not raise on a name that is too long.
        if os.path.isfile(path):  # noqa: PTH113
            return path
    raise InputError(
        f"{where}: the picture {name!r} is not in {folders[0]}; correct its name, or give --images"
    )
