# Keep development on this host, with room for large frames. A user's own profile or transports
# are left alone: ours would replace them, and for LOCALHOST, ROS adds a UDP transport to them.
_own=${FASTRTPS_DEFAULT_PROFILES_FILE:-}${FASTDDS_BUILTIN_TRANSPORTS:-}${FASTDDS_ENVIRONMENT_FILE:-}
if [[ -z $_own && ! -e DEFAULT_FASTRTPS_PROFILES.xml ]]; then
  export FASTRTPS_DEFAULT_PROFILES_FILE="$VIRTUAL_ENV/fastdds.xml"
  [[ ${ROS_AUTOMATIC_DISCOVERY_RANGE:-} == OFF ]] || export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
fi
unset _own
