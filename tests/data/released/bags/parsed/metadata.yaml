rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 1000000000
  files:
  - duration:
      nanoseconds: 1000000000
    message_count: 5
    path: parsed.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000
  message_count: 5
  relative_file_paths:
  - parsed.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 2
    topic_metadata:
      name: /sceneparser/scene
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sceneparser/msg/Scene
      type_description_hash: 
        RIHS01_795dba8be0fb889f8edac211f19296021d7b67909e169d1e7b0d8945767b5f22
  - message_count: 1
    topic_metadata:
      name: /sceneparser/markers
      offered_qos_profiles: ''
      serialization_format: cdr
      type: visualization_msgs/msg/MarkerArray
      type_description_hash: 
        RIHS01_86cb8800b6fb05b5eff1abd7a56f62a5641d3ae9a1c29e78e67e704f1d067dcf
  - message_count: 2
    topic_metadata:
      name: /sceneparser/overlay/compressed
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  version: 8
