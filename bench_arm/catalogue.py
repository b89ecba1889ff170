"""The suites' names, found without importing them."""

from collections.abc import Iterable
from pathlib import Path

_SUITES = {
    path.stem.replace("_", "-"): path for path in sorted(Path(__file__).with_name("suites").glob("[!_]*.py"))
}
GROUPS = {
    "all": list(_SUITES),
    "peers": [name for name, path in _SUITES.items() if "from bench_arm.peers" in path.read_text("utf-8")],
    "speed": [name for name in _SUITES if name.endswith("-speed")],
}
NAMES_HELP = f"a group ({', '.join(GROUPS)}) or one of {', '.join(_SUITES)}"


def chosen_suites(names: Iterable[str]) -> list[str]:
    chosen = dict.fromkeys(suite for name in names for suite in GROUPS.get(name, [name]))
    for name in chosen:
        if name not in _SUITES:
            raise ValueError(f"there is no benchmark {name}; give {NAMES_HELP}")
    return list(chosen)
