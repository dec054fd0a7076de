#!/bin/bash
# condor-jobs.sh SCRATCH_DIR   Runs jobs of every fate on the schedd main@node1, in about a minute.
# Their event log is SCRATCH_DIR/jobs/events.log. Each step waits for a state, so a busy machine only slows it.
set -eu; . "$(dirname "$0")/lib.sh"; scratch "${1:-}"
as_alice() { bash "$(dirname "$0")/in.sh" "$S" -u alice "$@"; }

cat > "$S/jobs/steps.sh" <<'JOB'
#!/bin/sh
# steps.sh NAME STEP...   The job's nth run takes the nth step.
echo >> "/run/lab/jobs/$1.runs"; shift "$(wc -l < "/run/lab/jobs/$1.runs")"
case $1 in
  wait) exec sleep 600 ;;
  # By the clock that HTCondor reads and cuts to whole seconds. `ulimit -t` counts timer ticks instead.
  burn) exec perl -e 'while ((times)[0] < 4.5) { $n++ for 1 .. 1e5 }' ;;
  kill) sleep 4; kill -KILL $$ ;;
  *) sleep 4; exit "$1" ;;
esac
JOB
chmod 755 "$S/jobs/steps.sh"

submit() {  # submit NAME 'STEP...' [SUBMIT LINE...]
  printf '%s\n' executable=steps.sh "arguments=$1 $2" "batch_name=$1" log=events.log should_transfer_files=YES \
    request_memory=100 request_disk=1000 "${@:3}" queue | as_alice condor_submit -terse
}
act() { as_alice "$1" -constraint "JobBatchName == \"$2\""; }
has_runs() { [ "$(wc -l < "$S/jobs/$1.runs")" = "$2" ]; }
during_run() { await 180 has_runs "$1" "$2"; sleep 4; }
is_all_held() { left=$(as_alice condor_q -constraint 'JobStatus != 5 || ShadowBday > 0' -af ClusterId) && [ -z "$left" ]; }

submit never-ran 0 hold=true; act condor_rm never-ran
submit local 0 universe=local log=local.log
submit evicted-twice 'wait wait 0'
submit retried-then-evicted '3 wait 0' max_retries=2
for name in removed held held-then-removed; do submit $name wait; done
submit gpu 0 request_cpus=2 request_memory=1000 request_gpus=1 accounting_group=physics
during_run held-then-removed 1; during_run evicted-twice 1; await 180 has_runs removed 1; await 180 has_runs held 1
act condor_rm removed; act condor_hold held; act condor_hold held-then-removed; act condor_vacate_job evicted-twice
submit burns burn
submit fails 3
submit killed kill
submit exits-7-on-success 7 success_exit_code=7
during_run evicted-twice 2; act condor_vacate_job evicted-twice
during_run retried-then-evicted 2; act condor_vacate_job retried-then-evicted; act condor_rm held-then-removed
await 180 is_all_held
