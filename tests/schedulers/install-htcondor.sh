#!/bin/bash
# Installs what the HTCondor tests need. Debian 12 has no HTCondor, so its daemons live in a tree of their own.
set -eu; umask 022
tree=/var/cache/occupancy/htcondor-root
if ! command -v mmdebstrap >/dev/null || ! command -v ip >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=300 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends \
    mmdebstrap debian-archive-keyring iproute2
fi
[ -x "$tree/usr/sbin/condor_master" ] && exit
# Built under another name, so that an interrupted build is never taken for a whole one.
mkdir -p "${tree%/*}"; rm -rf --one-file-system "$tree.partial"
bash "$(dirname "$0")/make-rootfs.sh" "$tree.partial"
mv -T "$tree.partial" "$tree"
