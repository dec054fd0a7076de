#!/bin/bash
# condor-stop.sh SCRATCH_DIR   SIGQUIT to each recorded condor_master, which shuts its children down fast.
. "$(dirname "$0")/lib.sh"; scratch "${1:-}"
halt_one condor_plain QUIT
halt_one condor_main QUIT
alive ns && sleep 1
ns_down
