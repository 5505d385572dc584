# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: where things are, and the Debian packages that they need.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
preset=${SHARDC_PRESET:-release}
case $preset in
  release) build=$root/build ;;
  *) build=$root/build-$preset ;;
esac
cache=${XDG_CACHE_HOME:-$HOME/.cache}/shardc

build_packages=(
  g++ cmake ninja-build ccache pkgconf python3-pip
  llvm-19-dev libzstd-dev zlib1g-dev libarchive-dev libbz2-dev liblzma-dev nettle-dev libsimdjson-dev
  protobuf-compiler libprotobuf-dev libonnx-dev libasio-dev libssl-dev libucx-dev
  libfmt-dev libcli11-dev libtomlplusplus-dev libfast-float-dev libxxhash-dev
  libgloo-dev libhwy-dev librandom123-dev
  libgtest-dev libgmock-dev libonnx-testdata
)
test_packages=(openmpi-bin slurm-wlm iproute2 hostname openssl dpkg-dev file python3)
# clang-tidy finds AddressSanitizer's header in libclang-rt.
lint_packages=(
  git clang-format-22 clang-tidy-22 clang-tools-22 libclang-rt-22-dev shellcheck python3-venv
)
benchmark_packages=(python3 time iproute2 hostname)

# fail CAUSE FIX
fail() {
  printf 'error: %s\nfix: %s\n' "$1" "$2" >&2
  exit 1
}

# Puts a cached virtual environment with these packages at the front of the PATH.
use_python_packages() {
  local venv
  venv=$cache/venv-$(cksum <<<"$*" | cut -d ' ' -f 1)
  if [[ ! -f $venv/complete ]]; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
    touch "$venv/complete"
  fi
  PATH=$venv/bin:$PATH
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

install_missing() {
  if ! is_debian_12; then
    echo "note: packages are installed for you only on Debian 12. This system needs its own" \
      "equivalents of: $*" >&2
    return
  fi

  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      fail "packages are missing, and there is no sudo to install them with" \
        "as root, run: apt-get update && apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
    apt-get -q -o DPkg::Lock::Timeout=300)
  # One unreachable source fails the update, although the install may not need it.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
    fail "apt-get could not install ${missing[*]}" \
      "check the network, and that apt's sources include Debian 12's main and security archives"
}
