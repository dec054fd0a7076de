#!/bin/bash
# Installs the commands, bindings and condor_adstash of HTCondor 24 and 25. conda-forge builds no daemons.
set -eu; umask 022; cd "$(dirname "$0")/../.."
for version in 24.12.4 25.7.2; do
  folder=/var/cache/occupancy/htcondor-$version
  [ -e "$folder/.installed" ] && continue
  .venv/bin/python -m tests.support.conda "$folder" "htcondor ==$version" "opensearch-py <3"
  # The bindings suit any Python, and the other packages there do not.
  mkdir -p "$folder/bindings"
  ln -sfn "$folder"/lib/python3.??/site-packages/{htcondor2,classad2} -t "$folder/bindings"
  touch "$folder/.installed"
done
