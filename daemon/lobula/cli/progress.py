"""A line of progress on standard error, which a terminal shows in place."""

import sys


def show_progress(text: str) -> None:
    print(f"\r{text}\x1b[K" if sys.stderr.isatty() else f"{text}\n", end="", file=sys.stderr, flush=True)


def end_progress() -> None:
    if sys.stderr.isatty():
        print(file=sys.stderr)
