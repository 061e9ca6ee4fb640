#!/bin/sh
# One task of a Slurm array. Its arguments go to `quotarig run`. Submit from a shared directory:
#
#   job=$(sbatch --parsable slurm-array.sh scenarios)
#   sbatch --wait --dependency=afterany:$job --wrap "quotarig report results-$job/*.json"
#
#SBATCH --job-name=quotarig
#SBATCH --array=1-4
set -eu

results=results-$SLURM_ARRAY_JOB_ID
mkdir -p "$results"
exec quotarig run --shard slurm --json "$results/$SLURM_ARRAY_TASK_ID.json" "$@"
