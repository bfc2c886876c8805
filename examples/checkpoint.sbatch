#!/bin/bash
# PyTorch on a borrowed GPU. When the node's owners need it, the job saves, waits, and goes on where it stopped.
# It needs a team that owns nodes. Activate an environment that has PyTorch, then:
#   sbatch checkpoint.sbatch --steps 1000000
#SBATCH --job-name=checkpoint
#SBATCH --partition=spare
#SBATCH --gres=gpu:1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out

# The warning reaches only what srun has started.
srun python3 checkpoint.py "$@"
