"""One suite in this process, as a section of Markdown. `python -m bench_arm` starts it."""

import argparse
import fcntl
import importlib
import os
import platform
import re
import sys
from pathlib import Path

# `make bench` puts OpenCV's contrib build here, for its trackers. Child daemons keep the plain build.
sys.path.insert(0, str(Path(sys.prefix, "contrib")))

import cv2
import numba

from bench_arm import avx2
from bench_arm.harness import MissingDataError

RESULTS_PAGE = Path(__file__).parent.parent / "docs" / "results.md"


def machine(only_avx2: bool) -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    # Boards name themselves under "Model", PCs under "model name".
    model = re.search(r"^Model\s*: (.+)", info, re.M) or re.search(r"^model name\s*: (.+)", info, re.M)
    return (
        f"{model[1] if model else platform.processor()}, {platform.machine()}{' held to AVX2' * only_avx2}, "
        f"{os.cpu_count()} cores; "
        f"Python {platform.python_version()}, Numba {numba.__version__}, OpenCV {cv2.__version__}"
    )


def write_section(name: str, section: str) -> None:
    with RESULTS_PAGE.open("r+", encoding="utf-8") as page:
        fcntl.flock(page, fcntl.LOCK_EX)
        head, *old = re.split(r"^(?=## )", page.read(), flags=re.M)
        kept = [text for text in old if not text.startswith(f"## {name}\n")]
        page.seek(0)
        page.write("\n\n".join(text.strip() for text in [head, *sorted([*kept, section])]) + "\n")
        page.truncate()


def report(name: str, data: Path | None, only_avx2: bool, write: bool) -> None:
    cv2.setNumThreads(1)
    if only_avx2 and (wider := {library: names for library, names in avx2.beyond_avx2().items() if names}):
        sys.exit(f"{name}: these could not be held to AVX2: {wider}")
    suite = importlib.import_module(f"bench_arm.suites.{name.replace('-', '_')}")
    try:
        tables = [table.markdown() for table in suite.run(data)]
    except MissingDataError as missing:
        print(f"skipped {name}: {missing}", file=sys.stderr)
        return
    heading = f"{name} --avx2" if only_avx2 else name
    method = f"As `{name}`, with Lobula and the peers held to AVX2." if only_avx2 else suite.__doc__.strip()
    section = "\n\n".join([f"## {heading}", method, *tables, f"Machine: {machine(only_avx2)}."])
    print(section, end="\n\n", flush=True)
    if write:
        write_section(heading, section)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--avx2", action="store_true", dest="only_avx2")
    parser.add_argument("--write", action="store_true")
    report(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
