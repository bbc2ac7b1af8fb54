#!/usr/bin/env bash
# Installs the programs that the system tests use, as root on Debian with micromamba on PATH.
# Debian packages are installed system-wide, and conda-forge packages in .tools/programs.
set -euo pipefail
cd "$(dirname "$0")/.."

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    buildah ca-certificates chromium curl debootstrap git jq openssl protobuf-compiler \
    protobuf-compiler-grpc-java-plugin python3-venv redis-server >/dev/null
# Other builds of Node.js come with npm, and conflict with Debian's.
command -v npm >/dev/null ||
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nodejs npm >/dev/null

micromamba create --quiet --yes --prefix "$PWD/.tools/programs" --channel conda-forge \
    docker-compose etcd grpcurl kubernetes-client=1.34 kubernetes-server=1.34

# Only Debian's Prometheus has promtool. It is unpacked, since installing it would start a server.
cd "$(mktemp -d)"
apt-get download -qq -o APT::Sandbox::User=root prometheus
dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool
mv usr/bin/promtool "$OLDPWD/.tools/programs/bin/"
rm -r "$PWD"
