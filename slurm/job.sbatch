#!/usr/bin/env bash
# Runs `fundus ARGUMENTS...` as one shard of a job array or, outside an array, as the job that
# finishes the work. submit.sh queues both. Its options override the defaults here.
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

shard=()
if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
    shard=(--shard "$SLURM_ARRAY_TASK_ID/$FUNDUS_SHARDS")
fi

# Slurm ends the job when this shell ends, so the shell must outlive fundus's last checkpoint.
trap : TERM
"${FUNDUS:-fundus}" "$@" "${shard[@]}" --threads "$SLURM_CPUS_PER_TASK"
status=$?

# Status 1 means done, though some files could not be read. It must not hold up the last job.
exit $((status == 1 && ${#shard[@]} > 0 ? 0 : status))
