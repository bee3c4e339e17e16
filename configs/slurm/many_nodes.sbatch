#!/bin/bash
# One job on many nodes, a rank for each GPU.    sbatch --nodes=64 many_nodes.sbatch job.yaml
# The inputs and the output must be on a file system that all the nodes share.
#SBATCH --job-name=ppipe
#SBATCH --nodes=1-64
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=1:00:00
set -euo pipefail

# `srun --mpi=list` shows what this cluster offers; it must suit the MPI that ppipe was built with.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" ppipe run --device gpu "$@"
