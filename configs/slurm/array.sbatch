#!/bin/bash
# A job and a result file for each run number.    sbatch --array=0-99 array.sbatch job.yaml
# The config picks its own input, as in    file: run_${SLURM_ARRAY_TASK_ID}.h5
#SBATCH --job-name=ppipe
#SBATCH --array=0-2
#SBATCH --gpus=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=2G
#SBATCH --time=0:30:00
set -euo pipefail

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" ppipe run --device gpu -o "results/run_$SLURM_ARRAY_TASK_ID.h5" "$@"
