#!/bin/sh
# Takes bundled tasks through the loop: with the candidates kept here, and with no model. Needs a GPU.
#
#     benchmarks/loop/replay.sh FOLDER TASK...
#
# The trials go to FOLDER/model-written and FOLDER/no-model, for compare.py and baselines.py. With no model, a CUDA
# task starts from its original, and a PyTorch task from its model-written Triton kernel.
set -eu
candidates=$(dirname "$0")/candidates
folder=$1
shift
mkdir -p "$folder/model-written" "$folder/no-model"

for task; do
    written=$folder/model-written/$task
    kbtool trial start "$task" --trial "$written"
    case $task in torch-*) ;; *) cp -R "$written" "$folder/no-model/$task" ;; esac
    for candidate in "$candidates/$task"/[0-9]*; do
        kbtool trial submit "$candidate" --trial "$written" --note "$(basename "$candidate")" || [ $? -eq 1 ]
    done
    case $task in torch-*) cp -R "$written" "$folder/no-model/$task" ;; esac
    kbtool optimize "$folder/no-model/$task" --rounds 8  # a new limit also lifts a stop for small gains
done
