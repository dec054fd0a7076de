#!/bin/bash
# make-slurm-rootfs.sh DIR   A Debian 13 tree with Slurm 24.11, for SLURM_ROOTFS=DIR.
# Needs mmdebstrap, and a Debian 12 host on which install-slurm.sh has run.
set -eu; umask 022
nice unshare --mount mmdebstrap --variant=apt \
  --include=slurmctld,slurmd,slurm-client,slurmdbd,munge,mariadb-server,iproute2,python3,procps \
  trixie "${1:?usage: $0 DIR}"
# With Debian 13's libmariadb3 11.8.9, slurmdbd dies at its first query (client error 5027). The host's works.
cp -L /usr/lib/*-linux-gnu/libmariadb.so.3 "$1/usr/local/lib/"; chroot "$1" ldconfig
