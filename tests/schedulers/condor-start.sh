#!/bin/bash
# ROOTFS=DIR condor-start.sh SCRATCH_DIR   An HTCondor pool, run by the unprivileged user alice.
# One machine (8 CPUs, 2 pretend GPUs) and two schedds: main@node1 keeps epoch history, and plain@node1 has
# HTCondor's defaults. Clients reach the second with CONDOR_CONFIG=/run/lab/etc/plain.
set -eu; umask 022; . "$(dirname "$0")/lib.sh"; scratch "${1:-}"
[ -x "${ROOTFS:-}/usr/sbin/condor_master" ] || die "no condor_master: set ROOTFS (see install-htcondor.sh)"
ns_up; trap '[ $? = 0 ] || bash "$(dirname "$0")/condor-stop.sh" "$S"' EXIT
echo "PATH=/usr/sbin:/usr/bin:/bin LANG=C.UTF-8 TZ=UTC CONDOR_CONFIG=$L/etc/main" > "$S/env"

master() {  # master NAME   Its own settings come from standard input.
  mkdir -p "$S/$1"/{log,spool,execute,lock,run,passwords.d,tokens.d}; chown -R 42001:42000 "$S/$1"
  cat > "$S/etc/$1" <<CONF
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = $L/$1
LOCK = \$(LOCAL_DIR)/lock
RUN = \$(LOCAL_DIR)/run
LOCAL_CONFIG_FILE =
LOCAL_CONFIG_DIR =
MASTER_NAME = $1@node1
SCHEDD_NAME = $1@node1
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:9618
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
UID_DOMAIN = node1
FILESYSTEM_DOMAIN = node1
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
SEC_PASSWORD_DIRECTORY = \$(LOCAL_DIR)/passwords.d
SEC_TOKEN_DIRECTORY = \$(LOCAL_DIR)/tokens.d
ALLOW_READ = 127.0.0.1
ALLOW_WRITE = 127.0.0.1
ALLOW_DAEMON = 127.0.0.1
ALLOW_NEGOTIATOR = 127.0.0.1
ALLOW_ADMINISTRATOR = 127.0.0.1
MAIL = /bin/true
PREEN =
BASE_CGROUP =
ENABLE_URL_TRANSFERS = false
SCHEDD_INTERVAL = 5
SCHEDD_MIN_INTERVAL = 1
$(cat)
CONF
  # At normal priority, since a starved shadow writes its log seconds after the schedd starts its clock.
  daemon "condor_$1" nice -n -10 \
    setpriv --reuid alice --regid lab --clear-groups env "CONDOR_CONFIG=$L/etc/$1" condor_master -f
}

master main <<'CONF'
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history
SYSTEM_JOB_MACHINE_ATTRS = GLIDEIN_Site SlotWeight GPUs_DeviceName
RUNBENCHMARKS = false
DOCKER =
STARTD_DETECT_GPUS =
NUM_CPUS = 8
MEMORY = 16384
DISK = 10485760
MACHINE_RESOURCE_GPUs = GPU-0 GPU-1
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1 = 100%
SLOT_TYPE_1_PARTITIONABLE = true
GLIDEIN_Site = "LabSite"
GLIDEIN_ResourceName = strcat(GLIDEIN_Site, "_CE1")
GPUs_DeviceName = "Pretend 100"
STARTD_ATTRS = GLIDEIN_Site GLIDEIN_ResourceName GPUs_DeviceName
UPDATE_INTERVAL = 5
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
CONF
await 90 inside sh -c 'condor_status -af State HasFileTransfer | grep -q "Unclaimed true"'
master plain <<'CONF'
DAEMON_LIST = MASTER SCHEDD
USE_SHARED_PORT = false
SEC_USE_FAMILY_SESSION = false
CONF
await 90 inside sh -c '[ "$(condor_status -schedd -af Name | wc -l)" = 2 ]'
echo "HTCondor is up after ${SECONDS}s; run clients with in.sh $S -u alice COMMAND"
