"""YOLO: a text file for each picture, beside it or under `labels` where the picture is under `images`."""

import re
from pathlib import Path

from lobula.labels.entries import Box, Entry, number, read_text
from lobula.pictures import list_pictures
from lobula_models.errors import InputError

_NAME_FILES = ("*.yaml", "*.yml", "classes.txt", "*.names", "labels/classes.txt")
_NOT_LABELS = re.compile(r"classes|readme.*|licen[sc]e|notes|train|val|valid|test", re.IGNORECASE)
# The list under `names:`, on its own line or on the indented lines after it.
_YAML_NAMES = re.compile(r"^names\s*:[ \t]*(\[[^]]*]|\{[^}]*}|(?:\n(?:[ \t-].*)?)*)", re.MULTILINE)
_YAML_ITEM = re.compile(r"""\s*(?:- )?\s*(?:['"]?(\d+)['"]?\s*:)?\s*['"]?(.*?)['"]?\s*""")
# Exports round, and let boxes hang a little over the edge.
_LARGEST_SHARE = 1.5


def visible(root: Path, pattern: str) -> list[Path]:
    """The matching files anywhere under `root`, but for hidden ones such as macOS leaves."""
    found = root.rglob(pattern)
    return sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(root).parts))


def read_yolo(given: Path, folders: list[Path]) -> list[Entry]:
    """`given` is the data set's folder, its folder of labels, or a file in either. Unlabelled is background."""
    root = (given if given.is_dir() else given.parent).absolute()
    texts = [path for path in visible(root, "*.txt") if not _NOT_LABELS.fullmatch(path.stem)]
    if not texts:
        raise InputError(
            f"{root} holds no YOLO .txt or Pascal VOC .xml labels; give their folder, or a CSV or JSON"
        )
    names, entries = _class_names(given, root), []
    for folder in dict.fromkeys(path.parent for path in texts):
        pictures = _pictures([*folders, _twin(folder), folder])
        labelled = {path.stem: path for path in texts if path.parent == folder}
        if orphans := sorted(labelled.keys() - pictures.keys()):
            raise InputError(f"{labelled[orphans[0]]}: its picture is missing; add it, or give --images")
        for stem, picture in pictures.items():
            text = labelled.get(stem)
            if text or not folders or len({path.parent for path in texts}) == 1:
                entries.append(
                    Entry(picture, str(text or picture), _boxes(text, names) if text else [], relative=True)
                )
    return entries


def _twin(folder: Path) -> Path:
    """The folder of pictures for a folder of labels."""
    head, found, tail = f"{folder.as_posix()}/".rpartition("/labels/")
    return Path(f"{head}/images/{tail}") if found else folder


def _pictures(folders: list[Path]) -> dict[str, Path]:
    """By stem, from the first folder that has any."""
    for folder in folders:
        if found := list_pictures(folder) if folder.is_dir() else []:
            return {path.stem: path for path in found}
    return {}


def _class_names(given: Path, root: Path) -> dict[int, str] | None:
    """None if there is no list: classes then go by their numbers."""
    lists = [
        path
        for folder in (root, *root.parents[:2])
        for kind in _NAME_FILES
        for path in sorted(folder.glob(kind))
    ]
    for path in sorted(lists, key=lambda path: path != given.absolute()):
        text = read_text(path)
        if path.suffix not in (".yaml", ".yml"):
            return dict(enumerate(line.strip() for line in text.strip().splitlines()))
        if listed := _YAML_NAMES.search(re.sub(r"(^|[ \t]+)#.*", "", text, flags=re.MULTILINE)):
            items = [_YAML_ITEM.fullmatch(item) for item in re.split(r"[][{},\n]", listed[1]) if item.strip()]
            return {int(item[1] or place): item[2] for place, item in enumerate(items) if item}
    return None


def _boxes(path: Path, names: dict[int, str] | None) -> list[Box]:
    """A row is a class and a centre and size, or a class and an outline, whose bounds are taken."""
    boxes = []
    for place, line in enumerate(read_text(path).splitlines(), 1):
        where = f"{path} row {place}"
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        kind, *values = (number(cell, "a value", where) for cell in line.split())
        if len(values) == 4:
            x, y, width, height = values
            corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        elif len(values) >= 6 and len(values) % 2 == 0:
            corners = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
        else:
            raise InputError(f"{where}: there are {len(values) + 1} values; give class, x, y, width and height")
        if max(values) > _LARGEST_SHARE:
            raise InputError(
                f"{where}: {max(values):g} is no share of the picture; divide by its width or height"
            )
        if kind != int(kind) or (names is not None and kind not in names):
            raise InputError(f"{where}: the class {kind:g} is unknown; add it to the list of names")
        boxes.append(Box(str(int(kind)) if names is None else names[int(kind)], corners, where))
    return boxes
