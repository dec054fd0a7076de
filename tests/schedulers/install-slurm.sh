#!/bin/bash
# Installs Debian's Slurm with accounting, for slurm-start.sh. Starts no service.
set -eu
packages=(slurmctld slurmd slurm-client slurmdbd slurm-wlm-elasticsearch-plugin munge mariadb-server iproute2 python3)
[ "$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed)" = ${#packages[@]} ] && exit
export DEBIAN_FRONTEND=noninteractive
policy=/usr/sbin/policy-rc.d  # while it exits 101, packages start no daemon
if [ ! -e $policy ]; then
  printf '#!/bin/sh\nexit 101\n' > $policy; chmod +x $policy; trap 'rm -f $policy' EXIT
fi
apt-get -o DPkg::Lock::Timeout=300 update -qq
apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends "${packages[@]}"
