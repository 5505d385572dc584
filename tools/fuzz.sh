#!/usr/bin/env bash
# Usage: tools/fuzz.sh [SECONDS [TARGET...]]
# Builds the libFuzzer targets in tests/fuzz/ and runs them side by side, for 300 s by default.
# Each keeps its corpus, its log and any input that broke it in build-fuzz/runs/TARGET/.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

seconds=${1:-300}
targets=("${@:2}")
((${#targets[@]} > 0)) || targets=(text onnx paddle data checkpoint wire)
[[ $seconds =~ ^[1-9][0-9]*$ ]] ||
  fail "'$seconds' is not a number of seconds" "run tools/fuzz.sh [SECONDS [TARGET...]]"
for target in "${targets[@]}"; do
  [[ -f $root/tests/fuzz/$target.cpp ]] ||
    fail "there is no target '$target'" "name a source in tests/fuzz/, without .cpp"
done

readonly boundary=$'\n--part--\n'

join_files() {
  cat "$1"
  for file in "${@:2}"; do printf %s "$boundary" && cat "$file"; done
}

# copy_small PATTERN copies the samples and test files of that name that are quick to read.
copy_small() {
  find "$root/tests" "$root/samples" -name "$1" -size -16k -exec cp --backup=numbered -t . {} +
}

# frame KIND LABEL [PAYLOAD_BYTES BODY], with sizes under 256.
frame() {
  local size
  size=$(printf %b "$2" | wc -c)
  printf %b "$(printf '\\x%02x\\0\\0\\0\\x%02x\\0\\0\\0\\x%02x\\0\\0\\0\\0\\0\\0\\0' \
    "$1" "$size" "${3:-0}")$2${4:-}"
}

write_seeds() {
  local data=$root/tests/fixtures
  case $1 in
    text) copy_small '*.ir' && copy_small '*.expected' ;;
    onnx) copy_small '*.onnx' ;;
    paddle)
      copy_small 'model.pdmodel'
      for startup in "$data"/paddle_training/*.startup.pdmodel; do
        join_files "${startup/.startup./.}" "$startup" >"${startup##*/}"
      done
      for startup in "$data"/paddle/pir/optimizers/*.startup.json.gz; do
        join_files <(gzip -dc "${startup/.startup./.}") <(gzip -dc "$startup") >"${startup##*/}"
      done
      ;;
    data)
      printf '0a,b,c,d,e,label\n1,NA,"x ""y""",z,1|2,yes\r\n2.5,3,x,,7,no\n' >named
      printf '11;0,5;3|4;5;6;1\n2;1e2;;7;8;0\n' >unnamed
      printf '22 0.5 1 2 3 4 3 12 7 9 1 0\n' >multislot
      printf '3label:0 x:0.05 x:1 id:a id:b list:5 list:7\n' >slots
      printf '4+1 qid:7 1:1 2:0.25 # note\n-1 2:-2e2\n' >libsvm
      printf '51%s\n' "$(printf '\t%s' {1..39})" >criteo
      printf '6{"a":1,"b":null,"c":["x",2],"e":[1],"label":true}\n' >jsonl
      (printf 0 && tail -c +2 named | gzip) >zipped
      ;;
    checkpoint)
      for folder in "$data"/formats/run-*/checkpoint-*; do
        join_files "$folder"/{manifest.json,model.plan,*.safetensors} >"${folder##*/}"
      done
      ;;
    wire)
      frame 0 '{"version":1,"job":"","generation":0,"from":"trainer 0","to":"server 0"}' >hello
      frame 10 '\x01\0\0\0a\x01\0\0\0002' >proof
      frame 3 edge 6 abc >first
      printf def >rest
      join_files hello proof first rest >session
      ;;
  esac
}

run_target() {
  local folder=$root/build-fuzz/runs/$1
  rm -rf "$folder/seeds"
  mkdir -p "$folder"/{seeds,corpus}
  (cd "$folder/seeds" && write_seeds "$1")
  cd "$folder"
  # The readers' warnings would bury the log; libFuzzer and the sanitizers keep their own copy.
  nice -n 19 "$root/build-fuzz/bin/fuzz_$1" -max_total_time="$seconds" -max_len=32768 -timeout=120 \
    -close_fd_mask=2 -print_final_stats=1 corpus seeds >log 2>&1
}

install_missing "${build_packages[@]}" clang-22 libclang-rt-22-dev
cd "$root"
cmake --preset fuzz >&2
cmake --build build-fuzz --target "${targets[@]/#/fuzz_}" >&2

declare -A pids
for target in "${targets[@]}"; do
  run_target "$target" &
  pids[$target]=$!
done
status=0
for target in "${targets[@]}"; do
  log=build-fuzz/runs/$target/log
  outcome="no fault"
  wait "${pids[$target]}" || { status=1 && outcome="a fault: see $log"; }
  echo "$target: $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") runs, $outcome"
done
exit "$status"
