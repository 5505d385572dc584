#!/usr/bin/env bash
# Usage: large_cluster_test.sh SHARDC
# 16 trainers and 4 servers, each on a machine whose packets take 1 ms, lose a server.
set -euo pipefail
# shellcheck source=tests/e2e/links/machines.sh
source "$(dirname "${BASH_SOURCE[0]}")/machines.sh"
make_machines 20
# Not every kernel has netem.
for i in {0..19}; do ip link set "port$i" nomaster; done
python3 "$(dirname "$self")/slow_switch.py" 0.001 port{0..19} &

export SHARDC_TOKEN=a-token-for-this-test
endpoints() { seq --format '192.0.2.%g:7000' --separator , "$1" "$2"; }
job=(run job.toml --threads 1 --input-workers 0 --steps 100 --checkpoint-every 10)
pids=()

start() {
  local role=(--role server --index "$1")
  (($1 < 4)) || role=(--role trainer --index $(($1 - 4)))
  nsenter --target "${machines[$1]}" --net "$shardc" "${job[@]}" "${role[@]}" --out disturbed \
    --max-restarts 1 --startup-timeout 120 --server-endpoints "$(endpoints 1 4)" \
    --trainer-endpoints "$(endpoints 5 20)" >>"$1.log" 2>&1 &
  pids[$1]=$!
}

for i in {0..19}; do start "$i"; done
until compgen -G 'disturbed/checkpoint-*/manifest.json' >/dev/null; do
  kill -0 "${pids[@]}"
  sleep 0.02
done
kill -KILL "${pids[2]}"
wait "${pids[2]}" || true
start 2
for pid in "${pids[@]}"; do wait "$pid"; done
grep 'server 2' 4.log

"$shardc" "${job[@]}" --trainers 16 --servers 4 --out calm &>calm.log
for run in disturbed calm; do "$shardc" export "$run" -o "$run.safetensors"; done
cmp disturbed.safetensors calm.safetensors
