#!/bin/bash
# A job for the partition `low` (see preemptible.yml). It may be stopped at any time, and then starts again from the
# top of this script, so it saves its progress and goes on from there.
#SBATCH --job-name=preemptible
#SBATCH --partition=low
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
set -e

checkpoint=checkpoint-$SLURM_JOB_ID
step=0
[ ! -e "$checkpoint" ] || step=$(<"$checkpoint")
echo "starting at step $step, after ${SLURM_RESTART_COUNT:-0} restarts"
while ((step < 600)); do
  sleep 1 # Your work.
  step=$((step + 1))
  # By a rename, so that being stopped here cannot leave half a checkpoint.
  echo "$step" >"$checkpoint.new"
  mv "$checkpoint.new" "$checkpoint"
done
