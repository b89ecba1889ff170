"""COCO JSON."""

import json
from pathlib import Path
from typing import Any

from lobula.labels.entries import Box, Entry, find_picture, number, read_text
from lobula_models.errors import InputError


def read_coco(path: Path, folders: list[Path]) -> list[Entry]:
    """Crowds are ignored areas."""
    text, root = read_text(path), path.absolute().parent.parent
    split = path.stem.removeprefix("instances_")
    folders = [
        *folders,
        path.parent,
        path.parent / "images",
        root / "images",
        root / split,
        root / "images" / split,
    ]
    try:
        return _entries(json.loads(text), path, folders)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} line {error.lineno}: {error.msg}; give valid COCO JSON") from None
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        lacks = f"it lacks {error}" if isinstance(error, KeyError) else "it is laid out otherwise"
        raise InputError(
            f"{path} is not COCO JSON ({lacks}); export images, annotations and categories"
        ) from None


def _name(category: Any, path: Path) -> str:
    if category["name"] is None:
        raise InputError(f"{path}: the category {category['id']!r} has no name; give it one")
    return str(category["name"]).strip()


def _entries(document: Any, path: Path, folders: list[Path]) -> list[Entry]:
    names = {str(category["id"]): _name(category, path) for category in document["categories"]}
    entries = {}
    for place, image in enumerate(document["images"], 1):
        where = f"{path} image {place}"
        if str(image["id"]) in entries:
            raise InputError(f"{where}: the id {image['id']!r} is used twice; give each image its own")
        entry = entries[str(image["id"])] = Entry(find_picture(image["file_name"], folders, where), where)
        if image.get("width") and image.get("height"):
            entry.size = number(image["width"], "width", where), number(image["height"], "height", where)
    for place, note in enumerate(document["annotations"], 1):
        where = f"{path} annotation {place}"
        for key, known, section in (("image_id", entries, "images"), ("category_id", names, "categories")):
            if str(note.get(key)) not in known:
                raise InputError(f"{where}: the {key} {note.get(key)!r} is unknown; list it under {section}")
        if not isinstance(note.get("bbox"), list) or len(note["bbox"]) != 4:
            raise InputError(f"{where}: there is no bbox of four numbers; give x, y, width and height")
        x, y, width, height = (number(value, "bbox", where) for value in note["bbox"])
        # COCO counts from the picture's corner, half a pixel before the first pixel's centre.
        corners = (x - 0.5, y - 0.5, x + width - 0.5, y + height - 0.5)
        crowd = str(note.get("iscrowd")).casefold() in ("1", "1.0", "true")
        entries[str(note["image_id"])].boxes.append(Box(names[str(note["category_id"])], corners, where, crowd))
    return list(entries.values())
