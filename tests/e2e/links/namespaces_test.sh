#!/usr/bin/env bash
# Usage: namespaces_test.sh SHARDC
# Three machines, with and without the token and TLS, under launchers, and cut off.
set -euo pipefail
# shellcheck source=tests/e2e/links/machines.sh
source "$(dirname "${BASH_SOURCE[0]}")/machines.sh"
make_machines 3

cp job.toml plain.toml
printf '[comm]\ntls = { cert = "job.pem", key = "job.key", ca = "job.pem" }\n' >>job.toml
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=job \
  -keyout job.key -out job.pem 2>openssl.log

roles=("server --index 0" "trainer --index 0" "trainer --index 1")
pids=()

# start_all FLAGS... starts a role on each machine.
start_all() {
  for i in 0 1 2; do
    # shellcheck disable=SC2086 # A role is several words.
    on "$i" "$shardc" run job.toml --threads 1 --startup-timeout 120 --role ${roles[i]} \
      --server-endpoints 192.0.2.1:7000 --trainer-endpoints 192.0.2.2:7000,192.0.2.3:7000 \
      "$@" >"$i.log" 2>&1 &
    pids[i]=$!
  done
}

expect_all_to_exit() {
  local pid status
  for pid in "${pids[@]}"; do
    status=0
    wait "$pid" || status=$?
    ((status == $1))
  done
}

# expect_loopback_weights FOLDER FLAGS...
expect_loopback_weights() {
  "$shardc" run plain.toml --trainers 2 --servers 1 --threads 1 --out "$1.plain" "${@:2}" &>plain.log
  "$shardc" export "$1" -o "$1.safetensors"
  "$shardc" export "$1.plain" -o "$1.plain.safetensors"
  cmp "$1.safetensors" "$1.plain.safetensors"
}

echo "With no token, no role listens."
unset SHARDC_TOKEN
start_all
expect_all_to_exit 2
grep -q '192.0.2.1:7000 is not a loopback endpoint and the job has no token' 0.log

echo "With --no-token they do, and Gloo finds the trainers' addresses."
start_all --no-token --trust-network --mode hybrid --steps 3 --out hybrid
expect_all_to_exit 0
expect_loopback_weights hybrid --mode hybrid --steps 3

echo "With a token and TLS, three machines give the weights of one."
export SHARDC_TOKEN=a-token-for-this-test
start_all --steps 8 --out sync
expect_all_to_exit 0
expect_loopback_weights sync --steps 8

echo "A process takes its machine's role, in whatever order mpirun numbers the machines."
for i in 0 1 2; do
  OMPI_COMM_WORLD_RANK=$(((i + 1) % 3)) OMPI_COMM_WORLD_SIZE=3 \
    OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=1 \
    on "$i" "$shardc" run job.toml --threads 1 --startup-timeout 120 --steps 2 \
    --server-endpoints 192.0.2.1:7000 --trainer-endpoints 192.0.2.2:7000,192.0.2.3:7000 \
    >"$i.log" 2>&1 &
  pids[i]=$!
done
expect_all_to_exit 0

echo "torchrun's processes find each other from the address of the first."
for i in 0 1 2; do
  RANK=$i WORLD_SIZE=3 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 TORCHELASTIC_RUN_ID=none \
    MASTER_ADDR=192.0.2.1 MASTER_PORT=29500 \
    on "$i" "$shardc" run job.toml --threads 1 --startup-timeout 120 --steps 3 --servers 1 \
    --mode hybrid --trust-network --out met >"$i.log" 2>&1 &
  pids[i]=$!
done
expect_all_to_exit 0
expect_loopback_weights met --mode hybrid --steps 3

echo "When trainer 1 is cut off, every role ends, and the others name it."
start_all --timeout 8 --checkpoint-every 2 --out cut
until compgen -G 'cut/checkpoint-*/manifest.json' >/dev/null; do
  kill -0 "${pids[@]}"
  sleep 0.1
done
# The server's port answers a TLS handshake, with the job's certificate.
on 2 openssl s_client -connect 192.0.2.1:7000 </dev/null &>tls.log || true
grep -qE '^subject=CN ?= ?job' tls.log
ip link set port2 nomaster
expect_all_to_exit 1
grep 'error: .*trainer 1 has stopped answering' 0.log
grep 'error: .*trainer 1 has stopped answering' 1.log
grep -E 'error: .*(server|trainer) 0 has stopped answering' 2.log
"$shardc" export cut -o cut.safetensors
