#!/usr/bin/env bash
# Builds the Dockerfile with no container engine and no image registry, as root on Debian.
#
#   scripts/build_image.sh          localhost/beatenpath
#   scripts/build_image.sh photos   localhost/beatenpath-photos, which downloads DINOv2
#   scripts/build_image.sh base     only their base, which later builds reuse
#
# They are kept in .tools/images, where tests/deployment looks for them.
set -euo pipefail
cd "$(dirname "$0")/.."

images=$PWD/.tools/images
base=localhost/beatenpath-base
certificates=/etc/ssl/certs/ca-certificates.crt
buildah() { command buildah --root "$images" --runroot "$images/run" --storage-driver vfs "$@"; }

if ! buildah inspect --type image $base >/dev/null 2>&1; then
    container=$(buildah from scratch)
    root=$(buildah mount "$container")
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates \
        bookworm "$root" >/dev/null
    rm -r "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
    # Copy the host's CA certificates, which a build behind a TLS proxy needs.
    cp $certificates "$root$certificates"
    buildah config --env SSL_CERT_FILE=$certificates --env PIP_CERT=$certificates \
        --env HF_HUB_DISABLE_XET="${HF_HUB_DISABLE_XET:-0}" "$container"
    buildah commit --quiet --rm "$container" $base >/dev/null
fi

build() {
    buildah build --isolation chroot --pull-never --build-arg BASE=$base "$@" .
    buildah rmi --prune >/dev/null
}

case "${1:-}" in
    "") build --tag localhost/beatenpath ;;
    photos) build --tag localhost/beatenpath-photos --build-arg WITH_PHOTOS=1 ;;
    base) ;;
    *) echo "Give photos, base or nothing." >&2 && exit 2 ;;
esac
