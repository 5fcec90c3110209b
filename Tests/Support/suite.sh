# shellcheck shell=bash
# Shared by the Faults, Guest and Size suites. Their `run` scripts take [SECONDS [SEED]]: each test
# that uses chance begins at SEED, and goes on with further seeds for SECONDS.
# shellcheck source=Tests/Support/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

export TEST_SOAK=${1:-0} TEST_SEED=${2:-1}
export TEST_SECONDS=${TEST_SECONDS:-$((TEST_SOAK + 120))}

suite=$(basename "$(cd "$(dirname "$0")" && pwd)")
program=$out/$suite/tests

# build 'FUNCTION...': links the suite's C files with the core, and wraps these functions of libc.
build() {
  local sources wrapped
  read -ra wrapped <<<"$1"
  need gcc libc6-dev
  core_object plain
  mkdir -p "$out/$suite"
  mapfile -t sources < <(printf '%s\n' "$root/Tests/$suite"/*.c "$root/Tests/Rules/harness.c" \
    "$root/Tests/Support/process.c")
  "$clang" -std=gnu11 -D_GNU_SOURCE= -O1 -g "${warnings[@]}" -I "$root/include" \
    -I "$root/Tests/Rules" -I "$root/Tests/Support" "${sources[@]}" "$out/core/plain.o" \
    -Wl,--gc-sections "${wrapped[@]/#/-Wl,--wrap=}" -pthread -lm -o "$program"
}

# run_side_by_side GROUP...: runs all groups at once. A group is a list of prefixes of test names.
run_side_by_side() {
  local group prefixes logs=()
  cd "$out/$suite"
  for group; do
    read -ra prefixes <<<"$group"
    logs+=("$out/$suite/${prefixes[0]}.log")
    "$program" "${prefixes[@]}" >"${logs[-1]}" 2>&1 &
  done
  wait
  awk -v suite="$suite" -v unfinished=$# '
    /^[0-9]+ passed, [0-9]+ failed$/ { passed += $1; failed += $3; unfinished--; next }
    { print }
    END {
      failed += unfinished
      printf "%s: %d passed, %d failed\n", suite, passed, failed
      exit failed > 0
    }' "${logs[@]}"
}
