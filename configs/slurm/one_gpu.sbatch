#!/bin/bash
# One GPU, and enough cores to feed it.    sbatch one_gpu.sbatch job.yaml [ppipe options]
#SBATCH --job-name=ppipe
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=4G
#SBATCH --time=1:00:00
set -euo pipefail

# srun does not inherit --cpus-per-task in every version of Slurm.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" ppipe run --device gpu "$@"
