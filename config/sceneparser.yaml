# The parameters that are most often changed, at their defaults. docs/ros.md lists them all.
/**/sceneparser:
  ros__parameters:
    model: ""  # builtin, a folder, a hub name or a URL; empty chooses for this machine
    targets: ""  # such as [cup, knife]; empty means the whole scene
    on_demand: false
    target_frame: ""  # such as base_link; empty means the camera's frame
    ignore_mask: ""
    min_score: 0.0
    detections: false

/**/planner_probe:
  ros__parameters:
    max_age: 5.0
    planner: local  # or an OpenAI-compatible server's URL
