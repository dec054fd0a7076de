#!/bin/bash
# make-rootfs.sh DIR   A Debian 13 tree with HTCondor's daemons, for ROOTFS=DIR. Needs mmdebstrap.
# Starts no service, and leaves the machine's apt sources alone.
set -eu; umask 022
nice unshare --mount mmdebstrap --variant=apt --include=condor,procps,iproute2 trixie "${1:?usage: $0 DIR}"
