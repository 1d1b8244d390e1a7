# Include this before a camera driver or a bag player. Without the profile, their large frames are
# lost on their way. Kilted renamed the variable, so both names get the user's file, or else ours.
launch:
  - set_env:
      name: FASTRTPS_DEFAULT_PROFILES_FILE
      value: $(env FASTRTPS_DEFAULT_PROFILES_FILE $(env FASTDDS_DEFAULT_PROFILES_FILE $(find-pkg-share sceneparser)/config/fastdds.xml))
  - set_env:
      name: FASTDDS_DEFAULT_PROFILES_FILE
      value: $(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE))
