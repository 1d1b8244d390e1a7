# docker build -t sceneparser .
# docker run --network host --ipc host --gpus all -v models:/models \
#   -e ROS_DOMAIN_ID -e ROS_LOCALHOST_ONLY -e ROS_AUTOMATIC_DISCOVERY_RANGE -e ROS_STATIC_PEERS \
#   -e ROS_DISCOVERY_SERVER -e FASTDDS_BUILTIN_TRANSPORTS sceneparser image:=/my/image
# A container inherits none of the host's settings, and without them ROS reaches the whole subnet.
# If you have a DDS profile, add: -v FILE:/dds.xml:ro -e FASTRTPS_DEFAULT_PROFILES_FILE=/dds.xml
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-c"]

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv ros-jazzy-vision-msgs \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /workspace
COPY . src/sceneparser
RUN python3 -m venv --system-site-packages /opt/venv \
    && source /opt/venv/bin/activate \
    && pip install --no-cache-dir "./src/sceneparser[quantize]" \
    && source /opt/ros/jazzy/setup.bash \
    && colcon build

ENV HF_HOME=/models
ENTRYPOINT ["/bin/bash", "-c", "source install/setup.bash && exec ros2 launch sceneparser sceneparser.launch.py \"$@\"", "--"]
