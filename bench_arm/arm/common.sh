# Places and helpers that the emulation scripts share.
# shellcheck shell=bash disable=SC2034

REPO=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
WORK=$(realpath -m "${ARM_WORK:-$REPO/build/arm}")
ROOT=$WORK/root
VENV=/opt/lobula
CPU=${ARM_CPU:-cortex-a72}
# With Lobula installed, and of the same version as Debian's for ARM, so that it can compile for that one.
HOST_PYTHON=${HOST_PYTHON:-$REPO/.venv/bin/python}

python_version() { readlink "$ROOT/usr/bin/python3" | sed s/python//; }

site_packages() { echo "$ROOT$VENV/lib/python$(python_version)/site-packages"; }

# Each argument is PROGRAM:PACKAGE.
need() {
    for wanted in "$@"; do
        if ! PATH=$PATH:/usr/sbin command -v "${wanted%:*}" > /dev/null; then
            echo "${wanted%:*} is missing; run: sudo apt-get install ${wanted#*:}" >&2
            exit 2
        fi
    done
}
