# Functions that find a tool, install it where they can, and otherwise name it. Scripts source this file.
# Whatever can be is installed under .tools, and nothing is installed twice.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
tools=$root/.tools
target=${CARGO_TARGET_DIR:-$root/target}

# These build only for the browser.
browser_packages=(gantry-web gantry-web-planner gantry-web-runner gantry-web-protocol)
# One selection for every native build, so that dependencies get the same features and are compiled once.
native=(--workspace "${browser_packages[@]/#/--exclude=}")

step() { printf '\n== %s (%d:%02d)\n' "$*" $((SECONDS / 60)) $((SECONDS % 60)) >&2; }
has() { command -v "$1" >/dev/null; }
lacks() {
  echo "error: this needs $1, and could not install it. $2" >&2
  exit 1
}

from_debian() {
  has apt-get || return 1
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  step "installing $*"
  "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# from_conda FOLDER PACKAGE...
from_conda() {
  has micromamba || return 1
  step "installing ${*:2}"
  micromamba create --quiet --yes --prefix "$tools/$1" --override-channels --channel conda-forge "${@:2}"
}

need_rust() {
  has cargo || lacks Rust "See https://rustup.rs."
}

need_wasm_target() {
  [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ] ||
    rustup target add wasm32-unknown-unknown ||
    lacks "Rust's wasm32 target" "Run: rustup target add wasm32-unknown-unknown"
}

# On Linux, Mesa's software driver stands in for a GPU. Set VK_ICD_FILENAMES to test another driver.
need_gpu_driver() {
  [ "$(uname)" = Linux ] || return 0
  export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}
  PATH=$PATH:/sbin ldconfig -p | grep libvulkan.so.1 >/dev/null || from_debian libvulkan1 ||
    lacks "the Vulkan loader" "Install your distribution's libvulkan1 or vulkan-loader."
  [ -z "${VK_ICD_FILENAMES:-}" ] || return 0
  local driver=$tools/lavapipe/share/vulkan/icd.d/lvp_icd.$(uname -m).json
  if [ -f "$driver" ] || from_conda lavapipe 'mesa-lavapipe>=26'; then
    export VK_ICD_FILENAMES=$driver
  else
    compgen -G '/usr/share/vulkan/icd.d/*.json' >/dev/null || compgen -G '/etc/vulkan/icd.d/*.json' >/dev/null ||
      from_debian mesa-vulkan-drivers ||
      lacks "a Vulkan driver" "Install your GPU's, or Mesa's lavapipe."
  fi
}

need_browser() {
  local name
  for name in ${CHROMIUM:+"$CHROMIUM"} chromium chromium-browser google-chrome; do
    has "$name" && CHROMIUM=$(command -v "$name") && export CHROMIUM && return
  done
  from_debian chromium || lacks "Chromium or Chrome" "Put it on the PATH, or name it in CHROMIUM."
  CHROMIUM=$(command -v chromium) && export CHROMIUM
}

need_python() {
  if ! cmp -s .ci/requirements.txt "$tools/python/requirements.txt"; then
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || lacks "Python 3.11 or later" "Put it on the PATH as python3."
    step "installing the Python tools"
    python3 -m venv "$tools/python" || { from_debian python3-venv && python3 -m venv "$tools/python"; } ||
      lacks "Python's venv module" "Install your distribution's python3-venv."
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check --requirement .ci/requirements.txt
    cp .ci/requirements.txt "$tools/python/requirements.txt"
  fi
  PATH=$tools/python/bin:$PATH
}

need_trunk() {
  PATH=$PATH:$tools/trunk/bin:$tools/cargo/bin
  has trunk || from_conda trunk trunk=0.21.14 binaryen || cargo install --locked --root "$tools/cargo" trunk@0.21.14 ||
    lacks trunk "See https://trunkrs.dev."
  # Trunk would download it, but that takes more of a network than Cargo's registry.
  local version
  version=$(cargo pkgid wasm-bindgen | sed 's/.*@//')
  PATH=$tools/cargo/bin:$PATH
  [ "$(wasm-bindgen --version 2>/dev/null)" = "wasm-bindgen $version" ] ||
    cargo install --debug --root "$tools/cargo" --bin wasm-bindgen "wasm-bindgen-cli@$version" ||
    lacks "wasm-bindgen $version" "Run: cargo install wasm-bindgen-cli@$version"
}
