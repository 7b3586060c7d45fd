#!/usr/bin/env bash
# Starts a one-node Slurm, and checks that a sharded training, with one job cancelled and one
# pre-empted, gives the model of an unsharded one, byte for byte. Then shards `predict` and `study`.
#
#     sudo slurm/check.sh target/release/fundus DATA
#
# DATA is a small labelled set, of 50 to 500 photographs. Needs Debian's slurm-wlm and iproute2.
set -euo pipefail

if [[ $# -ne 2 ]]; then
    echo "usage: $0 PROGRAM DATA" >&2
    exit 2
fi

# Slurm listens on every interface, and its jobs outlive it. In namespaces of its own there is only
# loopback, and every process ends with this script.
if [[ $$ -ne 1 ]]; then
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    SCRATCH=$folder unshare --net --uts --pid --mount-proc --kill-child "$0" "$@"
    exit
fi

FUNDUS=$(realpath "$1")
data=$(realpath "$2")
submit=$(realpath "$(dirname "$0")/submit.sh")
cd "$SCRATCH"
export FUNDUS FUNDUS_CACHE=$PWD/cache SLURM_CONF=$PWD/slurm.conf
trap '[[ $? -eq 0 ]] || tail -n 20 ./*.log ./*.out >&2' EXIT

# Runs a command until it succeeds, for ten minutes at most.
await() {
    local deadline=$((SECONDS + 600))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && exit 1; }
        sleep 0.2
    done
}
node_is_idle() { [[ $(sinfo --noheader --format=%T) == idle ]]; }
job_is() { [[ $(squeue --noheader --states=all --jobs="$1" --format=%T) == "$2" ]]; }
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }

start_slurm() {
    hostname localhost
    ip link set lo up
    # The resolver gives no IPv4 address on a machine that has none but 127.0.0.1.
    ip address add 127.0.0.2/8 dev lo
    mungekey --create --keyfile=munge.key
    munged --foreground --force --key-file=munge.key --socket="$PWD/munge.socket" \
        --pid-file=munge.pid --seed-file=munge.seed 2>munged.log &
    cat >slurm.conf <<CONFIGURATION
ClusterName=check
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2 RealMemory=4096
PartitionName=all Nodes=localhost Default=YES
CONFIGURATION
    mkdir state spool
    await test -S munge.socket
    slurmctld -D 2>slurmctld.log &
    slurmd -D 2>slurmd.log &
    await node_is_idle
}

start_slurm
small=(--cpus-per-task=1 --mem=1G)
train=(train "$data" --recipe quick --device cpu --checkpoint-every 1
    --set weights=none --set size=32 --set members=2 --set epochs=8 --set batch=8)

jobs=$("$submit" 2 "${small[@]}" -- "${train[@]}" --out sharded)
await test -e sharded/members/2/checkpoint.bin
scancel "${jobs% *}_2"
await queue_is_empty
test -e sharded/members/2/checkpoint.bin
test ! -e sharded/model
echo "Shard 2 was cancelled part-way."

jobs=$("$submit" 2 "${small[@]}" -- "${train[@]}" --out sharded)
again=${jobs% *}_2
await grep -q Resuming "slurm-$again.out"
scontrol requeue "$again"
await job_is "$again" PENDING
# Slurm holds a requeued job back for two minutes.
scontrol update "JobId=$again" StartTime=now
await queue_is_empty
test "$(grep -c Resuming "slurm-$again.out")" -eq 2
job_is "${jobs#* }" COMPLETED
echo "It was queued again, pre-empted, and resumed both times."

"$FUNDUS" "${train[@]}" --out whole 2>whole.log
diff --recursive --brief sharded/model whole/model
echo "The sharded model is the unsharded one, byte for byte."

predict=(predict whole/split.csv --model whole --device cpu)
"$submit" 3 "${small[@]}" -- "${predict[@]}" -o sharded.csv >/dev/null
await queue_is_empty
"$FUNDUS" "${predict[@]}" -o whole.csv
cmp sharded.csv whole.csv
echo "The sharded predictions are the unsharded ones, byte for byte."

cat >study.toml <<'STUDY'
title = "Two repeats"
recipe = "quick"
set = { weights = "none", size = 32, epochs = 1 }
experiment = [{ name = "tiny", repeats = 2 }]
STUDY
study=(study study.toml "$data" --device cpu)
"$submit" 2 "${small[@]}" -- "${study[@]}" --out sharded-study >/dev/null
await queue_is_empty
"$FUNDUS" "${study[@]}" --out whole-study >whole.log 2>&1
cmp sharded-study/study.json whole-study/study.json
echo "The sharded study's figures are the unsharded one's, byte for byte."
