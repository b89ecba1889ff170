"""Run benchmarks and print their tables as Markdown."""

import argparse
import fcntl
import importlib
import os
import pkgutil
import platform
import re
import sys
from pathlib import Path

# Everything is timed on one thread, and the libraries read this as they load.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import cv2
import numba

from bench_arm import suites
from bench_arm.harness import MissingDataError

RESULTS_PAGE = Path(__file__).parent.parent / "docs" / "results.md"


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    # Boards name themselves under "Model", PCs under "model name".
    model = re.search(r"^Model\s*: (.+)", info, re.M) or re.search(r"^model name\s*: (.+)", info, re.M)
    return (
        f"{model[1] if model else platform.processor()}, {platform.machine()}, {os.cpu_count()} cores; "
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


def main() -> None:
    known = [module.name.replace("_", "-") for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser("python -m bench_arm", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--data", type=Path, help="folder of the evaluation data (see docs/results.md)")
    parser.add_argument("--write", action="store_true", help="also replace the sections in docs/results.md")
    args = parser.parse_args()
    if unknown := sorted(set(args.names) - set(known)):
        parser.error(f"no benchmark {unknown[0]}; choose from {', '.join(known)}")
    cv2.setNumThreads(1)
    for name in args.names or known:
        suite = importlib.import_module(f"{suites.__name__}.{name.replace('-', '_')}")
        try:
            tables = [table.markdown() for table in suite.run(args.data)]
        except MissingDataError as missing:
            print(f"skipped {name}: {missing}", file=sys.stderr)
            continue
        section = "\n\n".join([f"## {name}", str(suite.__doc__).strip(), *tables, f"Machine: {machine()}."])
        print(section, end="\n\n", flush=True)
        if args.write:
            write_section(name, section)


if __name__ == "__main__":
    main()
