#!/usr/bin/env bash
# Install ROS 2 Jazzy (rclpy, Fast DDS, rosidl, colcon) into a virtual environment.
# Usage: setup.sh VENV, then: source VENV/ros-env.sh
# Safe to run again. PYTHON names the Python 3.11 that creates the environment.
set -euo pipefail

die() { echo "setup.sh: $*" >&2; exit 1; }
[[ $# -eq 1 && -n $1 && $1 != -* ]] || die "usage: setup.sh VENV"
[[ $(uname -sm) == "Linux x86_64" ]] || die "the ROS wheels need Linux x86_64"
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$(realpath -m "$1")
[[ $venv != *[[:space:]:\;]* ]] || die "VENV must not contain spaces, ':' or ';'"

# CMake refuses to export NumPy's headers from inside the source tree.
parent=$venv
while [[ -n $parent ]]; do
  [[ ! -f $parent/package.xml ]] || die "VENV must be outside the ROS package $parent"
  parent=${parent%/*}
done

# A previously sourced environment must not leak into this one.
unset PYTHONPATH _ROS_WHEELS_BOOTSTRAP_COMPLETE
python=${PYTHON:-python3}
[[ ! -x $venv/bin/python ]] || python=$venv/bin/python
"$python" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))' ||
  die "$python is not Python 3.11"

# Needed to compile interfaces. Fast DDS's CMake package asks for OpenSSL.
missing=()
for tool in cmake make g++; do
  command -v "$tool" >/dev/null || missing+=("$tool")
done
[[ -e /usr/include/openssl/ssl.h ]] || missing+=(libssl-dev)
((${#missing[@]} == 0)) || die "first run: apt-get install ${missing[*]}"

[[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
python=$venv/bin/python
"$python" -m pip install --quiet --disable-pip-version-check --no-deps \
  -r "$here/requirements.txt"

# The wheels' CMake exports name folders of the machine that built them.
"$python" - <<'PY'
import re
import sys
import sysconfig
from pathlib import Path

import numpy

prefix = Path(sys.prefix)
headers = Path(sysconfig.get_config_var("INCLUDEPY"))
if not (headers / "Python.h").exists():
    sys.exit("setup.sh: no Python.h; first run: apt-get install python3-dev")
site = Path(sysconfig.get_path("platlib"))
tinyxml = next(site.glob("ros_fastrtps.libs/libtinyxml2*"))
repairs = {
    r'/[^";]*/numpy/_?core/include': numpy.get_include(),
    r'/[^";]*/include/python3\.11': str(headers),
    r'/[^";]*/libtinyxml2[^";]*': str(tinyxml),
}
exports = [
    *prefix.glob("share/*/cmake/export_*_pyExport.cmake"),
    prefix / "share/fastrtps/cmake/fastrtps-shared-targets.cmake",
]
changed = 0
for path in exports:
    old = new = path.read_text()
    for pattern, local in repairs.items():
        new = re.sub(pattern, lambda _: local, new)
    if new != old:
        path.unlink()  # Never write through a hard link into a package cache.
        path.write_text(new)
        changed += 1
print(f"Repaired {changed} CMake files.")
PY

install -m 644 "$here/../../config/fastdds.xml" "$venv/fastdds.xml"
{
  echo "# Written by setup.sh. Source it from bash."
  printf 'source %q\n' "$venv/bin/activate"
  cat <<'ENV'
for _name in AMENT_PREFIX_PATH CMAKE_PREFIX_PATH; do
  [[ :${!_name:-}: == *:"$VIRTUAL_ENV":* ]] ||
    export "$_name=$VIRTUAL_ENV${!_name:+:${!_name}}"
done
unset _name _ROS_WHEELS_BOOTSTRAP_COMPLETE
export ROS_DISTRO=jazzy ROS_VERSION=2 ROS_PYTHON_VERSION=3
export RMW_IMPLEMENTATION=rmw_fastrtps_cpp
export ROS_PYTHON_CHECK_FIELDS=1
ENV
  cat "$here/discovery.sh"
} >"$venv/ros-env.sh"

# Imports only: this starts no DDS participant.
"$python" -c 'import rclpy.action, rclpy.lifecycle, sensor_msgs.msg'
echo "Ready: source $venv/ros-env.sh"
