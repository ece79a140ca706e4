# Finds the standard library for other targets. `check-targets` and `test-targets` source this.
# shellcheck shell=bash

version=$(rustc --version | cut -d' ' -f2)
cache=${STD_CACHE:-$PWD/target/std}/$version

# Installs a conda-forge package of rustc's version, unless it is there already.
fetch() {
  [[ -d $cache/$1/lib/rustlib ]] && return
  command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --no-deps --prefix "$cache/$1" -c conda-forge "$1=$version" &>/dev/null
}

# Makes `-Zbuild-std` work, and sets `sources` to the library's folder.
use_sources() {
  sources=$(rustc --print sysroot)/lib/rustlib/src/rust/library
  if [[ ! -d $sources ]]; then
    fetch rust-src || return
    sources=$cache/rust-src/lib/rustlib/src/rust/library
    # Stable cargo has no setting for where the sources are.
    export __CARGO_TESTS_ONLY_SRC_ROOT=$sources
  fi
  export RUSTC_BOOTSTRAP=1
}
