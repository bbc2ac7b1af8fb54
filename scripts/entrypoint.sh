#!/bin/sh
# The image's entry point. Numba reads its cache only if it is writable, so the compiled
# kernels are copied from the read-only root file system.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R /opt/beatenpath/kernels/. "$NUMBA_CACHE_DIR"
exec beatenpath "$@"
