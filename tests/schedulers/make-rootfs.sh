#!/bin/bash
# make-rootfs.sh DIR [SUITE]   A tree of that Debian release with HTCondor's daemons, for ROOTFS=DIR.
# Needs mmdebstrap. Starts no service, and leaves the machine's apt sources alone.
set -eu; umask 022
nice unshare --mount mmdebstrap --variant=apt --include=condor,procps,iproute2 "${2:-trixie}" "${1:?usage: $0 DIR [SUITE]}"
