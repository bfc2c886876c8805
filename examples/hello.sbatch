#!/bin/bash
# One task on each of two nodes. Submit it with: sbatch hello.sbatch
#SBATCH --job-name=hello
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --mem=100M
#SBATCH --time=5
#SBATCH --output=%x-%j.out

srun sh -c "echo hello from \$SLURMD_NODENAME"
