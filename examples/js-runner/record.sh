#!/bin/sh
# Records what Node prints for each script, and its exit code. It refuses a script whose output
# varies from run to run.
set -eu
cd "$(dirname "$0")/tests/scripts"
run() {
  node "$1" 2>/dev/null && echo "exit 0" || echo "exit $?"
}
node --version
for script in *.cjs; do
  first=$(run "$script")
  for _ in 1 2 3 4; do
    [ "$(run "$script")" = "$first" ] || { echo "$script: Node's output varies" >&2; exit 1; }
  done
  printf '%s\n' "$first" > "${script%.cjs}.txt"
done
