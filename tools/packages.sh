# The Debian packages that the scripts beside this file need, and how they install them. Source it.

build_packages=(ccache clang-19 cmake lld-19 llvm-19-dev ninja-build pkg-config gcc
  libcli11-dev libcsv-dev libdeflate-dev libfast-float-dev libfmt-dev libonnx-dev libpng-dev libprotobuf-dev
  libutf8proc-dev libzip-dev libzstd-dev nlohmann-json3-dev protobuf-compiler zlib1g-dev)
data_packages=(dataset-fashion-mnist)
test_packages=(g++ libgmock-dev libgtest-dev libonnx-testdata libopenmpi-dev openmpi-bin python3 "${data_packages[@]}")
lint_packages=(clang-format-19 clang-tidy-19)

# Compiled models are tested on AArch64 too, and on x86 processors older than this one.
if [[ $(uname -m) == x86_64 ]]; then
  test_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
fi

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This script installs with apt. On other systems, follow docs/building.md." >&2
    exit 1
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "About to install with apt: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}
