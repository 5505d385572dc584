#!/usr/bin/env bash
# Usage: ports_test.sh SHARDC
# A role that asks for any free port does not get one that the job has named for another.
set -euo pipefail
# shellcheck source=tests/e2e/links/machines.sh
source "$(dirname "${BASH_SOURCE[0]}")/machines.sh"

# Linux hands out the lower half of this range first, and the job names all of that half.
echo 40000 40027 >/proc/sys/net/ipv4/ip_local_port_range
"$shardc" run job.toml --threads 1 --steps 2 --trainers 6 --servers 2 \
  --trainer-endpoints "$(seq -s , -f 127.0.0.1:%g 40008 40013)" \
  --metrics-endpoint 127.0.0.1:40000 &>job.log
grep '2 steps' job.log
