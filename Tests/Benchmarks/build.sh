# shellcheck shell=bash
# Builds the benchmarks' programs under $programs. Sourced by `measure` and `run`.
# shellcheck source=Tests/Support/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../Support/common.sh"

here=$root/Tests/Benchmarks
programs=$out/benchmarks
mkdir -p "$programs"/{Peers,Host}

c=(gcc -O2 "${warnings[@]}" -pthread)
cxx=(g++ -O2 -DNDEBUG -std=c++20 "${warnings[@]}" -pthread)
oprun=(-I"$prefix/include" -L"$prefix/lib" "-Wl,-rpath,$prefix/lib" -loprun)

# stale PART/NAME: true if that program is missing, or older than its source or its harness.
stale() {
  local input
  for input in "$here/$1".* "$here/${1%/*}"/*.h "$here"/{build.sh,timing.h} "$(harness "$1")"; do
    [[ $programs/$1 -nt $input ]] || return 0
  done
  return 1
}

# harness PART[/NAME]: the object that each program of Peers or Host links.
harness() { echo "$programs/${1%/*}/harness.o"; }

# build_harness PART FILE: leaves an unchanged object alone, so that the peers stay up to date.
build_harness() {
  local object
  object=$(harness "$1")
  "${c[@]}" -fPIC -c "$here/$1/$2" -o "$object.new"
  cmp -s "$object.new" "$object" || mv "$object.new" "$object"
}

# build_c PART/NAME [FLAG...]
build_c() {
  if stale "$1"; then "${c[@]}" "$here/$1.c" "$(harness "$1")" "${@:2}" -o "$programs/$1"; fi
}

# build_cxx PART/NAME [FLAG...]
build_cxx() {
  if stale "$1"; then "${cxx[@]}" "$here/$1.cpp" "$(harness "$1")" "${@:2}" -o "$programs/$1"; fi
}

# build_dispatch PART: against the libdispatch of the Swift toolchain.
build_dispatch() {
  local c=("$clang" "${c[@]:1}") swift=${clang%/bin/clang}/lib/swift
  build_c "$1/dispatch" -fblocks -I"$swift" -I"$swift/Block" -L"$swift/linux" \
    "-Wl,-rpath,$swift/linux" -ldispatch -lBlocksRuntime
}

# build_tokio PART: against Debian's Tokio.
build_tokio() {
  stale "$1/tokio" || return 0
  command -v cargo >/dev/null || { echo "No cargo (1.82 or later), so no Tokio" >&2 && return; }
  need librust-tokio-dev
  local crate=$programs/cargo
  mkdir -p "$crate"
  cat >"$crate/Cargo.toml" <<TOML
package = { name = "peer", version = "0.0.0", edition = "2021" }
bin = [{ name = "peer", path = "$here/$1/tokio.rs" }]
dependencies.tokio = { version = "1", features = ["rt-multi-thread", "sync"] }
profile.release = { lto = true, codegen-units = 1, panic = "abort" }
TOML
  rm -f "$crate"/target/release/{peer,deps/peer-*} # cargo does not track the harness
  cargo rustc -q --release --offline --manifest-path "$crate/Cargo.toml" \
    --target-dir "$crate/target" --config 'source.crates-io.replace-with="debian"' \
    --config 'source.debian.directory="/usr/share/cargo/registry"' \
    -- -D warnings -C link-arg="$(harness "$1")" -C link-arg=-lc
  cp "$crate/target/release/peer" "$programs/$1/tokio"
}

# Debian 12 has no Taskflow, so it comes from conda-forge.
build_taskflow() {
  local conda=$programs/conda
  if [[ ! -d $conda/include/taskflow ]]; then
    command -v micromamba >/dev/null || { echo "No micromamba, so no Taskflow" >&2 && return; }
    micromamba create -y -q -r "$programs/mamba" -p "$conda" -c conda-forge --no-deps \
      'taskflow>=4' >&2
  fi
  stale Peers/taskflow || return 0
  # Its pool of tasks helps some workloads and hurts others, so both builds compete.
  "${cxx[@]}" "$here/Peers/taskflow.cpp" "$(harness Peers)" -isystem "$conda/include" \
    -DTF_ENABLE_TASK_POOL -o "$programs/Peers/taskflow.pooled"
  build_cxx Peers/taskflow -isystem "$conda/include"
}

build_foundation() {
  stale Peers/foundation || return 0
  swiftc -O -warnings-as-errors -import-objc-header "$here/Peers/bench.h" \
    "$here/Peers/foundation.swift" "$(harness Peers)" -o "$programs/Peers/foundation"
}

build_floors() {
  build_harness Peers bench.c
  build_c Peers/oprun "${oprun[@]}"
  build_c Peers/floor
}

build_c_peers() {
  need libglib2.0-dev libuv1-dev pkg-config
  local glib
  read -ra glib < <(pkg-config --cflags --libs gio-2.0)
  build_floors
  build_c Peers/glib -DG_DISABLE_CAST_CHECKS "${glib[@]}"
  build_c Peers/libuv -luv
  build_dispatch Peers
}

build_peers() {
  need g++ libtbb-dev
  build_c_peers
  build_cxx Peers/tbb -ltbb
  build_taskflow
  build_foundation
  build_tokio Peers
}

build_c_hosts() {
  build_harness Host host.c
  build_c Host/oprun "${oprun[@]}"
  build_dispatch Host
}

build_features() { "${c[@]}" "$here"/Features/*.c "${oprun[@]}" -o "$programs/features"; }
