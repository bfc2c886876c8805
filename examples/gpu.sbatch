#!/bin/bash
# One GPU of any type, with the CPUs and memory that go with it. For one type, write --gres=gpu:rtx3090:1.
#SBATCH --job-name=gpu
#SBATCH --gres=gpu:1
#SBATCH --time=10
#SBATCH --output=%x-%j.out

# The job sees its own card and no other. Put your program in place of this line.
nvidia-smi -L
