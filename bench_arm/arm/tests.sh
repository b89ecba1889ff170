#!/usr/bin/env bash
# Runs the tests on an emulated aarch64 processor: tests.sh [PYTEST ARGUMENT...]
# ARM_CPU chooses cortex-a53, cortex-a72 (the default) or cortex-a76.
set -euo pipefail
# shellcheck source=bench_arm/arm/common.sh
source "$(dirname "$0")/common.sh"

"$REPO/bench_arm/arm/root.sh"
cd "$REPO"
export LOBULA_TEST_SLOWNESS=${LOBULA_TEST_SLOWNESS:-15}
exec "$WORK/bin/python" -m pytest -q -p no:cacheprovider "$@"
