# Records a running camera, tf and the parser's scenes: all that playback and `parse` need.
launch:
  - arg: {name: bag, description: the folder to create}
  - arg: {name: image, default: /camera/camera/color/image_raw}
  - arg: {name: camera_info, default: /camera/camera/color/camera_info}
  - arg: {name: depth, default: /camera/camera/aligned_depth_to_color/image_raw}
  # Only --regex suits every distribution: Humble has no --topics, and Lyrical no bare list.
  - executable:
      cmd: >-
        ros2 bag record --output $(var bag) --storage mcap
        --regex ^/?(/tf|/tf_static|/sceneparser/scene|$(var image)|$(var camera_info)|$(var depth))$
      output: screen
