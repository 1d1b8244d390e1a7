# Include this before a camera driver or a bag player. Without the profile, their large frames are
# lost on their way.
launch:
  - include:
      file: $(find-pkg-share sceneparser)/launch/dds_profile.launch.py
