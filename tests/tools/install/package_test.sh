#!/usr/bin/env bash
# Usage: package_test.sh BUILD
# Unpacks the .deb in a scratch folder, trains a sample with it, and links another project to it.
set -euxo pipefail
build=$1
tables=$(dirname "$(realpath "$0")")/../../fixtures/tables
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cpack --config "$build/CPackConfig.cmake" -B "$scratch"
depends=$(dpkg-deb --field shardc_*.deb Depends)
[[ $depends == *libssl* && $depends == *libhwy* && $depends == *libgloo* ]]
dpkg-deb --extract shardc_*.deb root
PATH=$scratch/root/usr/bin:$PATH
samples=$scratch/root/usr/share/doc/shardc/samples
[[ -f $samples/../tools/serve.py ]]

[[ $(shardc --version) == "shardc $(dpkg-deb --field shardc_*.deb Version)" ]]
[[ $(shardc run "$samples/deepfm/job.toml" --trainers 2 --servers 1 --json) == *'"auc"'* ]]
if [[ -d $build/lib/shardc ]]; then
  [[ $(shardc init "$samples/click/model.onnx" --data "$tables/pandas.parquet") == *'"price"'* ]]
fi

cmake -S "$samples/custom_pass" -B pass -G Ninja -DCMAKE_PREFIX_PATH="$scratch/root/usr"
cmake --build pass
cp "$samples"/click/{job.toml,model.onnx} .
"$build/bin/make_click_log" train.csv test.csv
pass/leaky_relu job.toml leaky.plan
[[ $(shardc opt job.toml) == *"= relu "* && $(shardc opt leaky.plan) != *"= relu "* ]]
[[ $(shardc run leaky.plan --steps 3 --json) == *'"steps":3'* ]]
