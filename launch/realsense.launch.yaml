# A RealSense with depth aligned to colour. Also takes sceneparser.launch.py's arguments.
launch:
  - include:
      file: $(find-pkg-share sceneparser)/launch/dds_profile.launch.yaml
  - node:
      pkg: realsense2_camera
      exec: realsense2_camera_node
      namespace: camera
      name: camera
      param:
        - {name: align_depth.enable, value: true}
        - {name: enable_sync, value: true}
  - include:
      file: $(find-pkg-share sceneparser)/launch/sceneparser.launch.py
      arg:
        - {name: image, value: /camera/camera/color/image_raw}
        - {name: depth, value: /camera/camera/aligned_depth_to_color/image_raw}
