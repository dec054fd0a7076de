#!/bin/bash
# Installs what the HTCondor tests need. Debian 12 has no HTCondor, so its daemons live in a tree of their own.
# OCCUPANCY_TEST_HTCONDOR names the Debian release that they come from: trixie has 23.9, and forky 25.
set -eu; umask 022
suite=${OCCUPANCY_TEST_HTCONDOR:-trixie}
[[ $suite =~ ^[a-z]+$ ]] || { echo "OCCUPANCY_TEST_HTCONDOR names a Debian release, such as forky" >&2; exit 2; }
tree=/var/cache/occupancy/htcondor-$suite
if ! command -v mmdebstrap >/dev/null || ! command -v ip >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=300 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends \
    mmdebstrap debian-archive-keyring iproute2
fi
[ -x "$tree/usr/sbin/condor_master" ] && exit
# Built under another name, so that an interrupted build is never taken for a whole one.
mkdir -p "${tree%/*}"; rm -rf --one-file-system "$tree.partial"
bash "$(dirname "$0")/make-rootfs.sh" "$tree.partial" "$suite"
mv -T "$tree.partial" "$tree"
