#!/usr/bin/env bash
# Builds Google Research Football from PyPI's source package, into an environment of its own.
set -euo pipefail

usage="Usage: $0 [--apt] [--conda] [--force]
  --apt    install the missing system packages with apt-get
  --conda  take Python and Boost from conda-forge, even if the system's would do
  --force  build again, even if the last build works and is up to date"

version=2.10.2
sha256=1b0fdcfa78b7fadc3730585ee7f0f412ba825c27e422b2b85ea0cf7ba57800b6
root=$(cd "$(dirname "$0")/.." && pwd)
# jaxmarl_envs/host/football/interpreter.py looks here.
prefix=${XDG_DATA_HOME:-$HOME/.local/share}/jaxmarl-port/gfootball
python=$prefix/bin/python
system_python=/usr/bin/python3

packages=(cmake g++ make libgl1-mesa-dev libegl1-mesa-dev libsdl2{,-image,-ttf,-gfx}-dev)
python_packages=(python3-{dev,venv} libboost-{python,thread,system,filesystem}-dev)

fail() {
    echo "$1" >&2
    exit "${2:-1}"
}

# Runs a command in silence, unless it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || fail "$(tail -n 40 <<<"$output")"$'\n'"This failed: $*"
}

play_a_step() {
    "$python" -c "
from gfootball.env import create_environment
game = create_environment('academy_empty_goal_close', representation='simple115v2')
game.reset()
assert game.step(5)[0].shape == (115,)"
}

require_system_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This needs your system's equivalents of Debian's ${packages[*]}."
        return
    fi
    local package missing=() as_root=()
    for package in "${packages[@]}"; do
        dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    $apt || fail "System packages are missing. Run this again with --apt, or first:
  sudo apt-get install ${missing[*]}" 2
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    quietly "${as_root[@]}" apt-get update
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

make_environment() {
    if ! $conda; then
        rm -rf "$prefix"
        quietly "$system_python" -m venv "$prefix"
        return
    fi
    local tool
    tool=$(type -P micromamba mamba conda | head -n 1) || true
    [[ $tool ]] || fail "Python and Boost are to come from conda-forge. Install micromamba first." 2
    rm -rf "$prefix"
    quietly "$tool" create -y -p "$prefix" -c conda-forge --override-channels \
        python=3.12 pip libboost-python-devel=1.84 libboost-devel=1.84
    export CMAKE_PREFIX_PATH=$prefix
}

fetch_source() {
    quietly "$python" -m pip install --upgrade psutil setuptools wheel # its setup needs them
    echo "gfootball==$version --hash=sha256:$sha256" >"$work/source.txt"
    quietly "$python" -m pip download --no-deps --no-build-isolation -d "$work" -r "$work/source.txt"
    tar -xf "$work/gfootball-$version.tar.gz" -C "$work"
}

install_dependencies() {
    "$python" -c "
import sys, tomllib
project = tomllib.load(sys.stdin.buffer)['project']
for_workers = [need for need in project['dependencies'] if need.startswith(('gymnasium', 'numpy'))]
print(*project['optional-dependencies']['football'], *for_workers, sep='\n')
" <"$root/pyproject.toml" >"$work/dependencies.txt"
    quietly "$python" -m pip install -r "$work/dependencies.txt"
}

# One compilation for each library, and no debugging symbols, shorten the build. Inlining across
# libraries shortens a step, and none of these flags changes a result.
compile_engine() {
    cd "$work/gfootball-$version/third_party/gfootball_engine"
    local flags="-fPIC -O3 -w -flto=auto -fvisibility=hidden -fno-math-errno -DNDEBUG"
    sed -i.old "s/-fPIC -g -O3/$flags/" CMakeLists.txt
    # These three clash with their neighbours' names.
    echo 'set_source_files_properties(src/onthepitch/player/humanoid/humanoid.cpp
        src/misc/perlin.cpp ai.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)' >>CMakeLists.txt
    PATH=$prefix/bin:$PATH quietly cmake -S . -B "$work/build" -DPython_EXECUTABLE="$python" \
        -DPython_ROOT_DIR="$("$python" -c 'import sys; print(sys.base_prefix)')" \
        -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DCMAKE_POLICY_VERSION_MINIMUM=3.5
    local cores
    cores=$(getconf _NPROCESSORS_ONLN)
    quietly cmake --build "$work/build" --parallel $((cores < 4 ? cores : 4)) # 1 GB each
    mkdir -p lib
    cp "$work"/build/libgame.* lib/prebuilt_gameplayfootball.so
}

apt=false conda=false force=false
for flag; do
    case $flag in
    --apt) apt=true ;;
    --conda) conda=true ;;
    --force) force=true ;;
    -h | --help) echo "$usage" && exit ;;
    *) fail "There is no option $flag."$'\n'"$usage" 2 ;;
    esac
done

# Written last, so a build that was cut short has none.
stamp=$prefix/built-from
built_from=$({
    cat "$root/scripts/build_gfootball.sh"
    grep -E '^football =|^ *"(gymnasium|numpy)' "$root/pyproject.toml"
} | cksum)
if ! $force && [[ -f $stamp && $(<"$stamp") == "$built_from" ]] && play_a_step 2>/dev/null; then
    echo "gfootball already works, in $prefix"
    exit
fi

# Debian's Boost serves the system's own Python only, and workers need 3.11.
if command -v apt-cache >/dev/null && ! $conda && { [[ ! -x $system_python ]] ||
    "$system_python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; }; then
    packages+=("${python_packages[@]}")
else
    conda=true
fi
require_system_packages

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
echo "Building gfootball $version in $prefix. This takes a few minutes."
make_environment
fetch_source
install_dependencies &
compile_engine
wait $!
GFOOTBALL_USE_PREBUILT_SO=1 quietly "$python" -m pip install --no-build-isolation --no-deps \
    "$work/gfootball-$version"
quietly play_a_step
echo "$built_from" >"$stamp"
echo "gfootball played a step, after $SECONDS s."
