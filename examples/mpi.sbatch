#!/bin/bash
# An MPI program on two nodes: mpicc -o mpi_sum mpi_sum.c && sbatch mpi.sbatch
#SBATCH --job-name=mpi
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --mem=500M
#SBATCH --time=5
#SBATCH --output=%x-%j.out

srun --mpi=pmix ./mpi_sum
