#!/usr/bin/env bash
# Installs a wheel of this checkout, or the source given (such as git+file://...), in a clean
# environment. Then runs both commands from elsewhere, with the install folder read-only.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
# Version managers choose an interpreter by the current folder.
python=$(cd "$checkout" && .ci/find-python) || { echo "$python" >&2; exit 1; }
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
cd "$scratch"
unset NUMBA_CACHE_DIR PYTHONPATH

"$python" -m venv venv
if [ $# -eq 0 ]; then
  venv/bin/pip wheel --quiet --no-deps --wheel-dir wheel "$checkout"
  set -- wheel/*.whl
fi
venv/bin/pip install --quiet --no-compile --only-binary :all: --constraint "$checkout/constraints.txt" "$1"
venv/bin/python -B - <<'PYTHON'
from importlib.util import find_spec
import geodesic.reference
assert not any(map(find_spec, ["torch", "datasets", "experiments"]))
PYTHON
chmod -R a-w venv

# Root ignores permissions unless it gives that power up.
as_user=()
[ "$(id -u)" -ne 0 ] || as_user=(setpriv --bounding-set=-dac_override --inh-caps=-dac_override)
dynchamfer() { XDG_CACHE_HOME="$scratch/cache" MPLCONFIGDIR="$scratch/cache" ${as_user[@]+"${as_user[@]}"} venv/bin/dynchamfer "$@"; }

printf 'x,y,z\n0,0,0\n1,0,0\n' > a.csv
printf '0 0 0\n1 3 4\n-2 0 0\n' > b.xyz
dynchamfer distance a.csv b.xyz --convention pdal --json --plot distance.png | grep '"chamfer": 30.0,'
dynchamfer track a.csv b.xyz --window 2 --plot track.png | grep '^2,exact,5.0,'
dynchamfer track a.csv b.xyz --window 2 --samples 200 | grep '^2,stratified,5.0,'
test -s distance.png && test -s track.png
test -z "$(find venv -name '*.nbi')"
echo "The installed command works."
