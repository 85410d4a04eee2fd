#!/usr/bin/env bash
# Runs the benchmark on Node 24, which the image runs and the targets are set for. `npx tsx bench/main.ts` uses your own.
set -euo pipefail
node=node
if [[ "$(node --version)" != v24.* ]]; then
  bash "$(dirname "$0")/../scripts/install-peers.sh"
  node="${CERTCANON_PEERS:-$HOME/.cache/certcanon/peers}/bin/node"
fi
exec "$node" --import tsx "$(dirname "$0")/main.ts" "$@"
