#!/usr/bin/env bash
# Usage: tools/lint.sh [--build FOLDER] [FILE...]
# Checks the named files, or all C++, Python and shell files that git does not ignore.
# clang-tidy takes its flags from FOLDER, a configured Ninja build.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Debian 12 has no ruff, and a mypy too old for current libraries' annotations.
python_linters=(ruff==0.17.8 mypy==2.5.0)
failed=()

if [[ ${1:-} == --build ]]; then
  [[ -f ${2:-}/build.ninja ]] ||
    fail "'${2:-}' is not a configured Ninja build" "name one after --build, or leave it out"
  build=$(realpath "$2")
  shift 2
fi
install_missing "${lint_packages[@]}"

files=()
for file in "$@"; do
  [[ -f $file ]] || fail "'$file' is not a file" "usage: tools/lint.sh [--build FOLDER] [FILE...]"
  files+=("$(realpath --relative-to="$root" "$file")")
done
cd "$root"
if (($# == 0)); then
  listing=$(git -c core.quotePath=false ls-files --cached --others --exclude-standard)
  while IFS= read -r file; do
    [[ ! -f $file ]] || files+=("$file")
  done <<<"$listing"
fi

cpp=() python=() typed_python=() shell=()
for file in "${files[@]}"; do
  case $file in
    *.cpp | *.h | *.cu | *.cuh) cpp+=("$file") ;;
    tests/*.py) python+=("$file") ;;
    *.py) python+=("$file") typed_python+=("$file") ;;
    *.sh | *.sbatch | .ci/run) shell+=("$file") ;;
    *) (($# == 0)) || echo "note: no linter reads $file" >&2 ;;
  esac
done

# check NAME COMMAND... goes on after a failure, so that one run shows every finding.
check() {
  echo "== $1"
  "${@:2}" || failed+=("$1")
}

generate_headers() {
  [[ -f $build/build.ninja ]] || "$root/tools/build.sh" build.ninja
  ninja -C "$build" --quiet build.ninja >/dev/null
  ninja -C "$build" -t targets all | sed -n 's/^\([^/].*\.pb\.h\): .*/\1/p' |
    xargs -r ninja -C "$build" --quiet >/dev/null
}

if ((${#shell[@]} > 0)); then
  check shellcheck shellcheck --external-sources --source-path=tools "${shell[@]}"
fi
if ((${#python[@]} > 0)); then
  use_python_packages "${python_linters[@]}"
  check "ruff check" ruff check --quiet "${python[@]}"
  check "ruff format" ruff format --quiet --diff "${python[@]}"
fi
if ((${#typed_python[@]} > 0)); then
  check mypy mypy "${typed_python[@]}"
fi
if ((${#cpp[@]} > 0)); then
  check clang-format clang-format-22 --dry-run --Werror "${cpp[@]}"
  generate_headers
  check clang-tidy python3 tools/lint/tidy.py --build "$build" --cache "$cache/tidy" "${cpp[@]}"
fi

if ((${#failed[@]} > 0)); then
  printf 'lint failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
echo "lint passed"
