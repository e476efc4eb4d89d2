#!/usr/bin/env bash
# Builds a venv that runs the real vLLM on a CPU: setup.sh VERSION FOLDER [PACKAGE...]
# The released wheel goes in unchanged; only its CUDA kernel packages are left out.
set -euo pipefail
version=$1 venv=$2
shift 2
[[ $venv/ready -nt $0 ]] && exit
"${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/pip" install -q uv
install=("$venv/bin/uv" pip install -q --python "$venv/bin/python")
"${install[@]}" --no-deps "vllm==$version"
sed -n 's/^Requires-Dist: //p' "$venv"/lib/*/site-packages/vllm-*.dist-info/METADATA \
  | grep -v 'extra ==' > "$venv/all.txt"
grep -ivE '^(torch|nvidia|flashinfer|pynv|apache-tvm|tilelang|quack|tokenspeed|humming|fastsafetensors|instanttensor)' \
  "$venv/all.txt" > "$venv/wanted.txt"
grep -E '^torch(vision)?==' "$venv/all.txt" >> "$venv/wanted.txt"
if grep -qx 'torch==2.13.0' "$venv/all.txt"; then
  "$venv/bin/pip" install -q --no-compile torch==2.13.0
  echo triton==3.7.1 >> "$venv/wanted.txt"
fi
"${install[@]}" -r "$venv/wanted.txt" "$@"
# Qwen3.8's class imports torchvision, whose operators do not load beside a CPU build of torch.
# Text needs none of them, so the module that insists on them is emptied.
if ! "$venv/bin/python" -c 'import torchvision' 2> /dev/null; then
  insists=$(echo "$venv"/lib/*/site-packages/torchvision)/_meta_registrations.py
  rm "$insists" && touch "$insists"
fi
touch "$venv/ready"
