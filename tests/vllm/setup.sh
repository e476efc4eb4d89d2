#!/usr/bin/env bash
# Builds a venv that runs the real vLLM on a CPU: setup.sh VERSION FOLDER
# The released wheel goes in unchanged; only its CUDA kernel packages are left out.
set -euo pipefail
version=$1 venv=$2
[[ -e $venv/ready ]] && exit
"${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/pip" install -q uv
install=("$venv/bin/uv" pip install -q --python "$venv/bin/python")
"${install[@]}" --no-deps "vllm==$version"
sed -n 's/^Requires-Dist: //p' "$venv"/lib/*/site-packages/vllm-*.dist-info/METADATA \
  | grep -v 'extra ==' > "$venv/all.txt"
grep -ivE '^(torch|nvidia|flashinfer|pynv|apache-tvm|tilelang|quack|tokenspeed|humming|fastsafetensors|instanttensor)' \
  "$venv/all.txt" > "$venv/wanted.txt"
grep '^torch==' "$venv/all.txt" >> "$venv/wanted.txt"
if [[ $version == 0.28.* ]]; then
  "$venv/bin/pip" install -q torch==2.13.0
  echo triton==3.7.1 >> "$venv/wanted.txt"
fi
"${install[@]}" -r "$venv/wanted.txt" -e . pytest hypothesis
touch "$venv/ready"
