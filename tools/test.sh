#!/usr/bin/env bash
# Build the ROS package and run every test. Usage: test.sh VENV [PYTEST_ARGUMENT...]
set -eo pipefail
venv=$1
shift
if [[ -f $venv/ros-env.sh ]]; then source "$venv/ros-env.sh"; else source "$venv/bin/activate"; fi

workspace=$venv/workspace
packages=(.)
[[ ! -f $venv/ros-env.sh ]] || packages+=(tools/ros/tf2_msgs)
colcon --log-base "$workspace/log" build --paths "${packages[@]}" --symlink-install \
  --build-base "$workspace/build" --install-base "$workspace/install" \
  >"$venv/colcon.log" 2>&1 || { cat "$venv/colcon.log"; exit 1; }
source "$workspace/install/setup.bash"
python -c "import rclpy, sceneparser.msg"  # so that the ROS tests cannot skip unnoticed
python tests/fetch_models.py

# In a network namespace with only loopback, test cameras cannot reach a real robot.
export HF_HUB_OFFLINE=1
# Two workers of one thread each: most tests wait, or keep only one core busy.
export OMP_NUM_THREADS=1
exec unshare --map-root-user --net \
  sh -c 'ip link set lo up && exec python -m pytest "$@"' pytest -n 2 --dist loadgroup "$@"
