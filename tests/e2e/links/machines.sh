# shellcheck shell=bash
# Sourced by a test whose arguments are SHARDC. Network namespaces stand for machines on a switch.
# The switch is in one of its own, which has no way out, and no process outlives it.
self=$(realpath "$0")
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
  cd "$scratch" || exit
  timeout --signal KILL 280 "${isolate[@]}" "$self" "$shardc" isolated
  exit
fi

trap '(($? == 0)) || { echo "failed: $BASH_COMMAND"; tail -v -n 8 ./*.log; }' EXIT
ip link set lo up
ip link add switch up type bridge
machines=()

on() { nsenter --target "${machines[$1]}" --net "${@:2}"; }

# make_machines COUNT gives machine I the address 192.0.2.(I + 1).
make_machines() {
  for ((i = 0; i < $1; ++i)); do
    unshare --net sleep 300 &
    machines[i]=$!
    while [[ /proc/$!/ns/net -ef /proc/self/ns/net ]]; do sleep 0.05; done
    ip link add "port$i" up master switch type veth peer name eth0 netns "$!"
    on "$i" ip address add "192.0.2.$((i + 1))/24" dev eth0
    on "$i" ip link set eth0 up
    on "$i" ip link set lo up
  done
}

cp "$(dirname "$self")"/../../../samples/deepfm/{job.toml,*.pdmodel,*.csv} .
sed -i 's/^epochs = .*/epochs = 1_000_000/' job.toml
