"""The few keys of a YOLO data.yaml that say where the labels are and what they mean."""

import logging
import os
import re
from pathlib import Path

from lobula.labels.entries import read_text
from lobula_models.errors import InputError

log = logging.getLogger(__name__)

_SPLITS = ("train", "val", "test")
SUFFIXES = (".yaml", ".yml")
# A list in brackets, a value on the key's own line, or the indented lines after it.
_VALUE = r"[ \t]*:\s*?(\[[^]]*]|\{[^}]*}|(?<!\n)\S.*|(?:\n(?:[ \t-].*)?)+|\Z)"
_ITEM = re.compile(r"""\s*(?:- )?\s*(?:['"]?(\d+)['"]?\s*:)?\s*['"]?(.*?)['"]?\s*""")


class DataYaml:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._text = re.sub(r"(^|[ \t]+)#.*", "", read_text(path), flags=re.MULTILINE)
        self.names = self._items("names")
        self.has_keypoints = bool(self._items("kpt_shape"))
        self.splits = {split: places for split in _SPLITS if (places := self._places(split))}
        # `path` often names a folder on the machine that made the export, or the data set's own folder.
        roots = (self.path.parent / place for place in self._places("path"))
        self.root = next(filter(os.path.isdir, roots), self.path.parent)

    def places(self, split: str) -> list[Path]:
        """A split's folders of pictures, or its files that list them."""
        if split not in self.splits:
            raise InputError(f"{self.path} has no {split} split; give --split {' or '.join(self.splits)}")
        if split != "train" and set(self.splits[split]) & set(self.splits.get("train", ())):
            log.warning("%s: %s shares pictures with train, so its scores will be too good", self.path, split)
        return [self._located(place, split) for place in self.splits[split]]

    def _located(self, place: str, split: str) -> Path:
        # Roboflow writes ../train/images for a folder that is beside the file.
        for path in (self.root / place.removeprefix("../"), self.root / place):
            if any(map(os.path.exists, (path, twin(path, "images", "labels")))):
                return path
        raise InputError(f"{self.path}: {place!r} is not in {self.root}; correct `path:` or `{split}:`")

    def _places(self, key: str) -> list[str]:
        return [item.replace("\\", "/") for item in self._items(key).values() if item not in ("", "null", "~")]

    def _items(self, key: str) -> dict[int, str]:
        found = re.search(f"^{key}{_VALUE}", self._text, re.MULTILINE)
        cells = re.split(r"[][{},\n]", found[1]) if found else []
        items = [_ITEM.fullmatch(cell) for cell in cells if cell.strip()]
        return {int(item[1] or place): item[2] for place, item in enumerate(items) if item}


def twin(folder: Path, name: str, other: str) -> Path:
    """The folder with the last `name` in its path changed to `other`, or itself if there is none."""
    head, found, tail = f"{folder.as_posix()}/".rpartition(f"/{name}/")
    return Path(f"{head}/{other}/{tail}") if found else folder
