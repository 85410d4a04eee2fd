#!/usr/bin/env bash
# Installs nginx in an environment of its own, so that its libraries do not have to agree with those of the other peers.
set -euo pipefail
prefix="${CERTCANON_PEERS:-$HOME/.cache/certcanon/peers}/envs/nginx"

[ -x "$prefix/bin/nginx" ] || micromamba create --yes --quiet --prefix "$prefix" -c conda-forge nginx=1.31.1
