#!/usr/bin/env bash
# Trains the bundled drafters: train_demo.sh PROMPTS WORK [STAGE...]
# PROMPTS is the folder that split_prompts.py wrote. Each stage resumes if it is run again, and the
# last three can run side by side.
set -euo pipefail
prompts=$1 work=$2
shift 2
data=(--prompts "$prompts/train-gsm8k.jsonl" --prompts "$prompts/train-general.jsonl"
      --prompts "$prompts/train-code.jsonl" --self-prompts 3072 --answers "$work/answers" --compile)

for stage in ${@:-backbone dflash2 dflash dspark}; do
  if [[ $stage == backbone ]]; then
    options=(--method dflash --block-size 5 --anchors 48 --anneal 0 --steps 1500)
  else
    options=(--method "$stage" --init "$work/backbone" --anneal 0.9 --steps 500 --seed 1)
    options+=(--block-size "$([[ $stage == dspark ]] && echo 7 || echo 8)")  # 7 drafts for all
  fi
  dflash2-lens train "${data[@]}" "${options[@]}" --out "$work/$stage"
done
