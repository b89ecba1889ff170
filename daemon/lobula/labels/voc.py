"""Pascal VOC: one XML file for each picture."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from lobula.labels.entries import Box, Entry, find_picture, number
from lobula_models.errors import InputError


def read_voc(files: Iterable[Path], folders: list[Path]) -> list[Entry]:
    """Objects marked difficult are ignored areas, and a `part` is a box of its own name."""
    return [_entry(path, folders) for path in files]


def _entry(path: Path, folders: list[Path]) -> Entry:
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}; give valid Pascal VOC XML") from None
    if root.tag != "annotation" or not (name := root.findtext("filename")):
        raise InputError(f"{path} has no <annotation> with a <filename>; give Pascal VOC XML")
    above = path.absolute().parent.parent
    folders = [*folders, path.parent, above / "JPEGImages", above / "images", path.parent / "images", above]
    entry = Entry(find_picture(name, folders, str(path)), str(path))
    width, height = (
        number(root.findtext(f"size/{side}") or 0, side, str(path)) for side in ("width", "height")
    )
    entry.size = (width, height) if width and height else None
    for place, thing in enumerate(root.findall("object"), 1):
        where, difficult = f"{path} object {place}", (thing.findtext("difficult") or "").strip() == "1"
        for node in (thing, *thing.findall("part")):
            # VOC numbers its pixels from 1.
            corners = (
                number(node.findtext(f"bndbox/{tag}"), tag, where) - 1
                for tag in ("xmin", "ymin", "xmax", "ymax")
            )
            entry.boxes.append(Box((node.findtext("name") or "").strip(), tuple(corners), where, difficult))
    return entry
