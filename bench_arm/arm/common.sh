# Places and helpers that the emulation scripts share.
# shellcheck shell=bash disable=SC2034

REPO=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
WORK=$(realpath -m "${ARM_WORK:-$REPO/build/arm}")
ROOT=$WORK/root
VENV=/opt/lobula
CPU=${ARM_CPU:-cortex-a72}
# The same version as Debian's for ARM, so that byte code can be compiled at the host's speed.
HOST_PYTHON=${HOST_PYTHON:-python3}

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
