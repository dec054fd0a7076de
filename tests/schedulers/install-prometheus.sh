#!/usr/bin/env bash
# Installs Debian's prometheus and promtool, and starts no service. Needs root.
set -euo pipefail

if command -v prometheus >/dev/null && command -v promtool >/dev/null; then
    exit 0
fi

export DEBIAN_FRONTEND=noninteractive
# The package starts its service unless a policy forbids that.
policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
    trap 'rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
fi

apt=(apt-get -qq -o DPkg::Lock::Timeout=300)
"${apt[@]}" update
# promtool is a package of its own since Debian 12.
packages=(prometheus)
if apt-cache show promtool >/dev/null 2>&1; then
    packages+=(promtool)
fi
"${apt[@]}" install -y --no-install-recommends "${packages[@]}"
# Nor at the next boot.
if command -v systemctl >/dev/null; then
    systemctl --quiet disable prometheus || true
fi
