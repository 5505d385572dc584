#!/usr/bin/env bash
# Usage: tools/demo.sh
# Transpiles the click model, shows the plan, and trains it on two trainers and two servers.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$root/tools/build.sh" shardc make_click_log

PATH=$build/bin:$PATH
folder=$build/demo
rm -rf "$folder"
mkdir "$folder"
cp "$root"/samples/click/{job.toml,model.onnx} "$folder"
cd "$folder"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

best_auc=$(make_click_log train.csv test.csv)
show head -n 4 train.csv
show shardc transpile job.toml --trainers 2 --servers 2 -o click.plan
show shardc explain click.plan
show shardc run click.plan --out run

auc=$(shardc eval job.toml --from run --json | sed -nE 's/.*"auc": *([0-9.]+).*/\1/p')
[[ -n $auc ]] || fail "shardc eval printed no AUC" "run it by hand in $folder"
LC_ALL=C printf '\nTest AUC %.4f; the best possible, from the true click probabilities, is %.4f.\n' \
  "$auc" "$best_auc"
echo "The log, the plan and the checkpoint are in $folder."
