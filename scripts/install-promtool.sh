#!/usr/bin/env bash
# Puts Prometheus and promtool beside the other peers. conda-forge has no build of them, so they come from PATH or from
# Debian's packages.
set -euo pipefail
bin="${CERTCANON_PEERS:-$HOME/.cache/certcanon/peers}/bin"

[ -x "$bin/promtool" ] && [ -x "$bin/prometheus" ] && exit 0
if command -v promtool >/dev/null && command -v prometheus >/dev/null; then
  ln -sf "$(command -v promtool)" "$(command -v prometheus)" "$bin"
  exit 0
fi
if ! command -v apt-get >/dev/null; then
  echo "The tests of the alerts and the dashboard need prometheus and promtool. Put them on PATH." >&2
  exit 1
fi

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial
# Package lists of its own: this needs no root, and works on a machine that has never fetched any.
apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
apt-get "${apt[@]}" update || echo "Some package lists are missing; trying the others." >&2
# Newer releases split promtool off into a package of its own.
packages=(prometheus)
if apt-cache "${apt[@]}" policy promtool | grep 'Candidate: [0-9]' >/dev/null; then packages+=(promtool); fi
apt-get "${apt[@]}" download "${packages[@]}"
for package in ./*.deb; do dpkg-deb --extract "$package" unpacked; done
install unpacked/usr/bin/promtool unpacked/usr/bin/prometheus "$bin"
