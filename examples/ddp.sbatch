#!/bin/bash
# PyTorch DistributedDataParallel on two nodes. Activate an environment that has PyTorch, then:
#   sbatch ddp.sbatch                                         on CPUs
#   sbatch --gpus-per-node=2 --ntasks-per-node=2 ddp.sbatch   on GPUs, with a task for each
# Arguments after its name go to ddp.py, such as --epochs 100.
#SBATCH --job-name=ddp
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=10
#SBATCH --output=%x-%j.out

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
# A port of the job's own, in case two such jobs share a node.
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
srun --kill-on-bad-exit python3 ddp.py "$@"
