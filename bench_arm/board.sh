# The board's half of board.py, which sets `folder` and passes: ARCHIVE_BYTES PYTHON SUITE...
# The archive comes on standard input and the report leaves on standard output. Nothing needs root.
# shellcheck shell=bash disable=SC2154
set -euo pipefail
bytes=$1 python=$2
shift 2

refuse() {
    echo "on the board: $*" >&2
    exit 2
}

# The environment and the compiled kernels are kept for the next run.
unpack() {
    rm -rf data latency.png
    find . -path ./.venv -prune -o -name __pycache__ -prune -o -type f ! -name lock -exec rm -f {} +
    head -c "$bytes" | tar -x --no-same-owner --warning=no-timestamp || refuse "could not unpack into $folder"
}

measure() {
    local status=0 data=()
    [[ ! -d data ]] || data=(--data data)
    echo "on the board: installing into $folder; the first run compiles for minutes" >&2
    make -s PYTHON="$python" .venv/.bench >&2 || refuse "installing failed; it needs python3-venv and a network"
    .venv/bin/lobula doctor --only cache >&2 || refuse "the kernels did not compile"
    printf '# %s\n\n## lobula bench\n\n```\n' "$(uname -nrm)"
    .venv/bin/lobula bench --plot latency.png || status=1
    printf '```\n\n'
    .venv/bin/python -m bench_arm "${data[@]}" "$@" || status=1
    return $status
}

for program in make flock; do
    command -v $program > /dev/null || refuse "$program is missing; run: sudo apt-get install make util-linux"
done
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10) or sys.maxsize < 2**32)' 2> /dev/null ||
    refuse "$python is not a 64-bit Python 3.10 or later; name one with --python"
{ mkdir -p "$folder" && cd "$folder" && exec 9> lock; } || refuse "cannot write to $folder"
flock -w 3 9 || refuse "another run is under way in $folder; wait for it to end"
unpack

# The work has a process group of its own, which is ended if the link is: that closes standard input.
set -m
measure "$@" < /dev/null &
work=$!
set +m
{ cat; kill -- -$work; } <&0 &> /dev/null 9>&- &
watcher=$!
trap 'kill $watcher 2> /dev/null || true' EXIT
wait $work
