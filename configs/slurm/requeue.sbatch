#!/bin/bash
# A job that may need longer than the time limit.    sbatch requeue.sbatch job.yaml
# Two minutes before the limit ppipe gets SIGUSR1, saves a checkpoint and exits with 75. The job then
# goes back in the queue, and the same command resumes.
#SBATCH --job-name=ppipe
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=4G
#SBATCH --time=4:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

# The signal goes to job steps, so ppipe must be started by srun.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" ppipe run --device gpu "$@"
status=$?
if ((status == 75)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
