#!/usr/bin/env bash
# Queues a fundus command as a job array of shards, and one more job that finishes the work.
# Prints the two jobs' IDs.
set -euo pipefail

usage() {
    echo "usage: $0 SHARDS [SBATCH OPTION]... -- train|study|predict ARGUMENT..." >&2
    exit 2
}

[[ ${1:-} =~ ^[1-9][0-9]*$ ]] || usage
export FUNDUS_SHARDS=$1
shift
options=()
while [[ $# -gt 0 && $1 != -- ]]; do
    options+=("$1")
    shift
done
[[ ${2:-} =~ ^(train|study|predict)$ ]] || usage
shift
# Without a file to share, each shard would print its rows and the last job would do them all again.
if [[ $1 == predict && ! " $*" =~ \ (-o|--output) ]]; then
    echo "$0: predict needs -o FILE" >&2
    exit 2
fi

job=("$(dirname "$0")/job.sbatch" "$@")
common=(--parsable --export=ALL "--job-name=fundus-$1" "${options[@]}")
array=$(sbatch "${common[@]}" "--array=1-$FUNDUS_SHARDS" "${job[@]}")
array=${array%%;*}
last=$(sbatch "${common[@]}" "--dependency=afterok:$array" --kill-on-invalid-dep=yes "${job[@]}")
echo "$array ${last%%;*}"
