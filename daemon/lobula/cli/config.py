"""Print every setting with its value and meaning, as a TOML file to start from."""

import argparse
import sys

from lobula.cli.options import add_config_options, load
from lobula.config import config_text
from lobula.sources.secrets import redact


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    sys.stdout.buffer.write(redact(config_text(load(args))).encode())
    return 0
