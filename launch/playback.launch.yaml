# Plays a bag into the parser, in simulated time. Also takes sceneparser.launch.py's arguments.
launch:
  - arg: {name: bag}
  - arg: {name: image, default: /camera/camera/color/image_raw}
  - arg: {name: depth, default: /camera/camera/aligned_depth_to_color/image_raw}
  - include:
      file: $(find-pkg-share sceneparser)/launch/dds_profile.launch.yaml
  - executable:
      cmd: >-
        ros2 bag play $(var bag) --clock --loop --remap /sceneparser/scene:=/recorded/scene
      output: screen
  - include:
      file: $(find-pkg-share sceneparser)/launch/sceneparser.launch.py
      arg:
        - {name: use_sim_time, value: "true"}
