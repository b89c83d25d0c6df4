#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=12:00:00
#SBATCH --signal=TERM@180
#SBATCH --requeue
#SBATCH --open-mode=append

# One run on two machines. The signal comes three minutes before the time limit.
export COORDINATOR="$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1):29500"
# The single quotes let each task read its own SLURM_PROCID.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" bash -c 'exec jaxmarl-port train dmc --preset paper \
    --frames 1e9 --seeds 2 --out runs/paper --resume --coordinator "$COORDINATOR" \
    --n-processes "$SLURM_NTASKS" --process-id "$SLURM_PROCID"'
status=$?
# The run has saved. SLURM itself requeues only after a preemption or a failed node.
if [ "$status" -eq 143 ]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
