# An oriented box in Scene.frame_3d. The other fields mean something only if `valid` is set.

bool valid
geometry_msgs/Pose center
geometry_msgs/Vector3 size  # metres, along the axes of `center`
