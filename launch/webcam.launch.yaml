# A USB camera through v4l2_camera. Also takes sceneparser.launch.py's arguments.
launch:
  - arg: {name: device, default: /dev/video0}
  - include:
      file: $(find-pkg-share sceneparser)/launch/dds_profile.launch.yaml
  - node:
      pkg: v4l2_camera
      exec: v4l2_camera_node
      namespace: camera
      param:
        - {name: video_device, value: $(var device)}
  - include:
      file: $(find-pkg-share sceneparser)/launch/sceneparser.launch.py
      arg:
        - {name: image, value: /camera/image_raw}
