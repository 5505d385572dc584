#!/usr/bin/env bash
# Usage: namespaces_test.sh SHARDC
# Three network namespaces stand for three machines on a switch. The switch is in a fourth, which
# has no way out, and no process outlives it.
set -euo pipefail
self=$(realpath "${BASH_SOURCE[0]}")
shardc=$(realpath "$1")

if [[ ${2:-} != isolated ]]; then
  PATH=$PATH:/usr/sbin
  isolate=(unshare --map-root-user --net --pid --mount-proc --kill-child)
  if ! why=$("${isolate[@]}" sh -c 'ip link add br0 type bridge && ip link add type veth' 2>&1); then
    echo "skipped: this machine refuses to make network namespaces and links: $why"
    exit 77
  fi
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  timeout --signal KILL 280 "${isolate[@]}" "$self" "$shardc" isolated
  exit
fi

trap '(($? == 0)) || { echo "failed: $BASH_COMMAND"; tail -v -n 8 ./*.log; }' EXIT
ip link set lo up
ip link add switch up type bridge
machines=()

on() { nsenter --target "${machines[$1]}" --net "${@:2}"; }

for i in 0 1 2; do
  unshare --net sleep 300 &
  machines[i]=$!
  while [[ /proc/$!/ns/net -ef /proc/self/ns/net ]]; do sleep 0.05; done
  ip link add "port$i" up master switch type veth peer name eth0 netns "$!"
  on "$i" ip address add "192.0.2.$((i + 1))/24" dev eth0
  on "$i" ip link set eth0 up
  on "$i" ip link set lo up
done

cp "$(dirname "$self")"/../../../samples/deepfm/{job.toml,*.pdmodel,*.csv} .
sed -i 's/^epochs = .*/epochs = 1_000_000/' job.toml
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
on 2 openssl s_client -connect 192.0.2.1:7000 -alpn h2 </dev/null &>tls.log || true
grep -qE '^subject=CN ?= ?job' tls.log
ip link set port2 nomaster
expect_all_to_exit 1
grep 'error: .*trainer 1 has stopped answering' 0.log
grep 'error: .*trainer 1 has stopped answering' 1.log
grep -E 'error: .*(server|trainer) 0 has stopped answering' 2.log
"$shardc" export cut -o cut.safetensors
