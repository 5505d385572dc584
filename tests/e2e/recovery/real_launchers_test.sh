#!/usr/bin/env bash
# Usage: real_launchers_test.sh OpenMpi|Slurm SHARDC
# Trains under the real launcher, and compares the weights with those of a plain `shardc run`.
# It runs in namespaces of its own: their only network is loopback, and no daemon outlives them.
set -euo pipefail
launcher=$1
self=$(realpath "${BASH_SOURCE[0]}")
samples=$(dirname "$self")/../../../samples

if [[ ${3:-} != isolated ]]; then
  isolate=(unshare --net --uts --pid --mount-proc --kill-child)
  if ! "${isolate[@]}" true; then
    echo "skipped: this needs the right to make namespaces, as root has"
    exit 77
  fi
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  PATH=$(dirname "$2"):$PATH:/usr/sbin \
    timeout --signal KILL 280 "${isolate[@]}" "$self" "$1" "$2" isolated
  exit
fi

set -x
trap '(($? == 0)) || find . -name "*.log" -exec tail -v -n 40 {} +' EXIT
ip link set lo up
# Slurm resolves no name on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
cp "$samples"/deepfm/{job.toml,*.pdmodel,*.csv} .
sed -i 's/^epochs = .*/epochs = 1_000_000/' job.toml

# expect_plain_run FOLDER FLAGS...
expect_plain_run() {
  shardc run job.toml --threads 1 --out "$1.plain" "${@:2}"
  shardc export "$1" -o "$1.safetensors"
  shardc export "$1.plain" -o "$1.plain.safetensors"
  cmp "$1.safetensors" "$1.plain.safetensors"
}

wait_until() {
  until "$@"; do sleep 0.1; done
} 2>/dev/null

test_open_mpi() {
  local mpirun=(mpirun --allow-run-as-root --oversubscribe --bind-to none
    --mca if_base_retain_loopback 1 --mca oob_tcp_if_include lo)
  "${mpirun[@]}" -n 5 shardc run job.toml --servers 2 --threads 1 --steps 8 --out sync --json >result
  [[ $(grep -c '"steps":8' result) == 1 ]]
  expect_plain_run sync --trainers 3 --servers 2 --steps 8

  "${mpirun[@]}" -n 2 shardc run job.toml --threads 1 --steps 8 --out allreduce \
    --trainer-endpoints localhost:7000,localhost:7001
  expect_plain_run allreduce --trainers 2 --steps 8
}

start_slurm() {
  export SLURM_CONF=$PWD/slurm.conf
  cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
MessageTimeout=60
KillWait=60
MailProg=/bin/true
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=10
PartitionName=all Nodes=ALL Default=YES
CONF
  mkdir state spool
  slurmctld -D >slurmctld.log 2>&1 &
  slurmd -D >slurmd.log 2>&1 &
}

is_queue_empty() { [[ -z $(squeue --noheader) ]]; }

test_slurm() {
  start_slurm
  srun --ntasks 3 shardc run job.toml --servers 1 --threads 1 --steps 8 --out direct
  expect_plain_run direct --trainers 2 --servers 1 --steps 8

  # The sample is cancelled as at its time limit, and goes on when it is submitted again.
  local submit=(sbatch --parsable --cpus-per-task 2 --output batch.log --open-mode append) id step
  local script=("$samples/cluster/train.sbatch" job.toml batch --threads 1)
  id=$("${submit[@]}" "${script[@]}")
  wait_until test -e batch/metrics.jsonl
  # The step that trains has the CPUs that sbatch was asked for: two for each of five tasks.
  scontrol show step "$id.1" | grep 'CPUs=10 '
  # A pipe with no reader holds trainer 0 up, as a large checkpoint would.
  mkfifo pipe
  mv pipe batch/metrics.jsonl
  scancel "$id"
  sleep 2
  exec 3<>batch/metrics.jsonl
  wait_until is_queue_empty
  step=$(basename batch/checkpoint-*)
  step=${step#checkpoint-}
  "${submit[@]}" "${script[@]}" --steps $((step + 3))
  wait_until is_queue_empty
  grep "resuming after step $step" batch.log
  expect_plain_run batch --trainers 3 --servers 2 --steps $((step + 3))
}

case $launcher in
  OpenMpi) test_open_mpi ;;
  Slurm) test_slurm ;;
  *) exit 2 ;;
esac
