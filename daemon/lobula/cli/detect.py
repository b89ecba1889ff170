"""Find symmetric things and pads, or with an object model its objects. Prints a JSON line for each picture."""

import argparse
import logging
import time
from pathlib import Path

from lobula.cli.options import add_config_options, add_perception_options, load_with_models
from lobula.config import with_settings
from lobula.reports.files import make_folder
from lobula.typed import plain
from lobula_models.errors import InputError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="pictures, or folders of them")
    parser.add_argument(
        "--threshold", type=float, metavar="T", help="lowest score, 0 to 1; default: the model's"
    )
    parser.add_argument("--draw", type=Path, metavar="DIR", help="save each picture there, with its detections")
    add_perception_options(parser)
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    config = load_with_models(args)
    topic = "objects" if config.objects.models else "symmetry"
    if config.motion.model in (args.models or []):
        raise InputError(
            f"{config.motion.model} is a motion model, which needs video; use it with `lobula run`"
        )
    if args.threshold is not None:
        config = with_settings(config, {f"{topic}.threshold": args.threshold})
    names = _picture_names(args.images)
    drawings = _drawing_paths(names, args.draw) if args.draw else {}

    from lobula.messages import json_line
    from lobula.pictures import read_picture, write_picture
    from lobula.pipeline import ObjectFinder, SymmetryFinder
    from lobula.reports.drawing import annotated

    finder = ObjectFinder(config) if topic == "objects" else SymmetryFinder(config)
    status = 0
    for name in names:
        try:
            picture = read_picture(Path(name))
            start_s = time.perf_counter()
            found = finder.detect(picture)
        except InputError as error:
            # One bad picture among many does not cost the others their answers.
            log.error("%s", error if name in str(error) else f"{name}: {error}")
            status = 2
            continue
        compute_ms = round(1000 * (time.perf_counter() - start_s), 3)
        line = {
            "image": name,
            "size": picture.shape[1::-1],
            "compute_ms": compute_ms,
            "detections": plain(found),
        }
        print(json_line(line), flush=True)
        if drawings:
            write_picture(drawings[name], annotated(picture, {topic: line}))
    return status


def _picture_names(given: list[str]) -> list[str]:
    from lobula.pictures import list_pictures

    names = []
    for name in given:
        inside = [str(path) for path in list_pictures(Path(name))] if Path(name).is_dir() else [name]
        if not inside:
            raise InputError(f"{name} holds no pictures; give JPEG or PNG files")
        names += inside
    return names


def _drawing_paths(names: list[str], folder: Path) -> dict[str, Path]:
    """A file for each picture that is neither another's nor one of the pictures themselves."""
    from lobula.pictures import PICTURE_SUFFIXES

    make_folder(folder)
    taken, paths = {Path(name).resolve() for name in names}, {}
    for name in names:
        source = Path(name)
        suffix = source.suffix if source.suffix.lower() in PICTURE_SUFFIXES - {".pgm"} else ".png"
        path, copy = folder / f"{source.stem}{suffix}", 1
        while path.resolve() in taken:
            copy += 1
            path = folder / f"{source.stem}-{copy}{suffix}"
        taken.add(path.resolve())
        paths[name] = path
    return paths
