# shellcheck shell=bash disable=SC2034
# The Debian and Ubuntu packages that the project needs, for ./dev and .ci/run.

build_packages=(
  ccache cmake g++ ninja-build pkg-config
  libcereal-dev libcli11-dev libfmt-dev libpugixml-dev libseccomp-dev libtomlplusplus-dev
  libutfcpp-dev libxxhash-dev libyaml-cpp-dev libzydis-dev nlohmann-json3-dev zlib1g-dev
)
test_packages=(
  libbenchmark-dev libgmock-dev libgtest-dev librapidcheck-dev python3-pytest
  libamdhip64-dev libhsa-runtime-dev librocm-smi-dev rocm-smi rocminfo
  clang-19 clang-tools-19 lld-19 llvm-19
  dpkg-dev file libjemalloc2 time
)
amd_hip_version=6.3.3  # of conda-forge's hip-runtime-amd

# install_missing PACKAGE...
install_missing() {
  # Elsewhere CMake says what it cannot find.
  command -v dpkg-query >/dev/null || return 0
  local package installed
  local -a missing=() as_root=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    as_root=(sudo)
    if ! command -v sudo >/dev/null; then
      echo "These packages are missing. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
  fi
  echo "Installing missing packages: ${missing[*]}" >&2
  # One source that cannot be reached fails the update, though the packages may be in another.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}"
}
