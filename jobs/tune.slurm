#!/bin/bash
# sbatch [SBATCH_OPTION...] jobs/tune.slurm [PROBLEM... -o RUN.h5 [OPTION...]]
#
# Set the account and partition below, and remove one # from each. Rank 0 coordinates and every
# other rank drives one GPU, so for four GPUs: sbatch -n 5 --gres=gpu:4 jobs/tune.slurm ...
# A job that runs out of time ends with status 75; submit it again to resume.
#
##SBATCH --account=ACCOUNT
##SBATCH --partition=PARTITION
#SBATCH --job-name=lode
#SBATCH --nodes=1
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:1
#SBATCH --time=00:30:00
#SBATCH --signal=USR1@60
#SBATCH --open-mode=append
set -eu

# sbatch runs a copy of this script, so ask Slurm where the original is.
find_root() {
    local submitted folder
    submitted=$(scontrol show job "${SLURM_JOB_ID:-}" 2>/dev/null |
        sed -n 's|^ *Command=\(.*\)/tune\.slurm.*|\1|p')
    for folder in "$submitted/.." "$(dirname "$0")/.." "${SLURM_SUBMIT_DIR:-.}" \
        "$(dirname "${LODE:-.}")/.."; do
        if [ -f "$folder/kernels/convolution/cuda.json" ]; then
            (cd "$folder" && pwd)
            return
        fi
    done
}
root=$(find_root)

if [ -n "${LODE:-}" ]; then
    lode=$LODE
elif [ -x "$root/build/lode" ]; then
    lode=$root/build/lode
elif ! lode=$(command -v lode); then
    echo "tune.slurm: cannot find lode; build it in build/, or set LODE to the program" >&2
    exit 2
fi

if [ $# -eq 0 ]; then
    if [ -z "$root" ]; then
        echo "tune.slurm: cannot find the bundled kernels; name a problem and -o RUN.h5" >&2
        exit 2
    fi
    # The variants that this node has no device for are skipped.
    set -- "$root"/kernels/convolution/{cuda,c}.json -o convolution.h5 --budget 100
fi

options=()
if srun --mpi=list 2>&1 | grep -q pmix; then
    options+=(--mpi=pmix)
fi
# Some Slurm releases do not pass this from sbatch to srun.
if [ -n "${SLURM_CPUS_PER_TASK:-}" ]; then
    options+=(--cpus-per-task="$SLURM_CPUS_PER_TASK")
fi
exec srun ${options[@]+"${options[@]}"} "$lode" tune "$@"
