#!/usr/bin/env bash
# neon-fft.sh VENV LIBRARY_FOLDER
# The aarch64 wheel of pyFFTW bundles an FFTW without NEON. This points it at the system's (libfftw3-single3),
# which has the same interface; building pyFFTW instead would need a compiler on the board.
set -euo pipefail
shopt -s nullglob

if [[ $# != 2 || ! -d $1/lib || ! -e $2/libfftw3f.so.3 ]]; then
    echo "usage: $0 VENV /usr/lib/aarch64-linux-gnu, with libfftw3-single3 installed" >&2
    exit 2
fi
# The threads library reaches into the main one, so the two must come from one build.
for bundled in "$1"/lib/python3*/site-packages/py[fF][fF][tT][wW].libs/libfftw3f{,_omp,_threads}-*; do
    name=$(basename "$bundled")
    ln -sfr "$2/${name%%-*}.so.3" "$bundled"
done
