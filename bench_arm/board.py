"""Run `lobula bench` and the peer comparisons on a board over SSH, and bring back the report.

Exits 1 if the board does not hold the budget or a comparison fails, and 2 if nothing could be measured.
"""

import argparse
import contextlib
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import IO

from bench_arm.catalogue import NAMES_HELP, chosen_suites

REPO = Path(__file__).parent.parent
CODE = (
    "LICENSE",
    "Makefile",
    "README.md",
    "pyproject.toml",
    "bench_arm",
    "daemon",
    "deploy",
    "kernels",
    "models",
)
_FOLDER = '"${XDG_CACHE_HOME:-$HOME/.cache}/lobula-bench"'
_REFUSED, _SSH_FAILED = 2, 255


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench_arm.board", description=__doc__)
    parser.add_argument("host", help="as for ssh: pi@drone.local, ssh://pi@10.0.0.2:2222, or a configured name")
    parser.add_argument(
        "names", nargs="*", default=["peers"], metavar="NAME", help=f"default peers; {NAMES_HELP}"
    )
    parser.add_argument("--data", type=Path, help="folder of the evaluation data here; it is copied over")
    parser.add_argument("--out", type=Path, default=REPO / "build" / "boards", help="default build/boards")
    parser.add_argument("--python", default="python3", help="the board's interpreter; default python3")
    parser.add_argument("-F", dest="ssh_config", metavar="FILE", help="ssh's configuration file")
    args = parser.parse_intermixed_args()
    if not args.host.strip():
        parser.error("the host is empty; give one such as pi@drone.local")
    try:
        args.names = chosen_suites(args.names)
    except ValueError as error:
        parser.error(str(error))
    if args.data and not args.data.is_dir():
        parser.error(f"{args.data} is not a folder; give the one that docs/results.md describes")
    return args


def _ssh(args: argparse.Namespace, *command: object) -> list[str]:
    config = ["-F", args.ssh_config] if args.ssh_config else []
    options = ["-T", "-o", "ServerAliveInterval=15", "-o", "ServerAliveCountMax=20"]
    return ["ssh", *config, *options, "--", args.host, shlex.join(map(str, command))]


def _pack(file: IO[bytes], data: Path | None) -> int:
    with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
        for name in CODE:
            archive.add(REPO / name, name, filter=lambda item: None if "__pycache__" in item.name else item)
        if data:
            archive.add(data, "data")
    return file.tell()


def _measure(args: argparse.Namespace, report: Path) -> int:
    """The report is written as it comes, so a lost link loses only the rest."""
    script = f"folder={_FOLDER}\n{Path(__file__).with_suffix('.sh').read_text('utf-8')}"
    with TemporaryFile() as archive, report.open("wb", buffering=0) as text:
        command = _ssh(
            args, "bash", "-c", script, "lobula", _pack(archive, args.data), args.python, *args.names
        )
        with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ssh:
            archive.seek(0)
            # If the board has refused, it has said why.
            with contextlib.suppress(BrokenPipeError):
                shutil.copyfileobj(archive, ssh.stdin)
            for line in ssh.stdout:
                text.write(line)
                print(line.decode(errors="replace"), end="", flush=True)
            return ssh.wait()


def _fetch_plot(args: argparse.Namespace, plot: Path) -> None:
    command = _ssh(args, "bash", "-c", f"cat {_FOLDER}/latency.png")
    if picture := subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout:
        plot.write_bytes(picture)


def _visit(args: argparse.Namespace) -> int:
    args.out.mkdir(parents=True, exist_ok=True)
    name = re.sub(r"\W+", "-", args.host).strip("-")[:60]
    folder = Path(mkdtemp(prefix=f"{name}-{time.strftime('%Y%m%d-%H%M')}-", dir=args.out))
    report = folder / "report.md"
    try:
        status = _measure(args, report)
        if status in (0, 1):
            _fetch_plot(args, folder / "latency.png")
    finally:
        if measured := report.exists() and b"## lobula bench" in report.read_bytes():
            print(f"the report is in {folder}", file=sys.stderr)
        else:
            shutil.rmtree(folder)
    if status == _SSH_FAILED or not (measured or status == _REFUSED):
        print(f"the link failed; check that this gives a shell: ssh {shlex.quote(args.host)}", file=sys.stderr)
    return min(status, 1) if measured else 2


def main() -> int:
    try:
        return _visit(_arguments())
    except OSError as error:
        print(f"{error.filename or 'error'}: {error.strerror or error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
