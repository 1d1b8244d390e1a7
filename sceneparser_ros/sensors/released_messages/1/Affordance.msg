# Where on a part an action is done.

string action     # such as grasp, pull or press
float32 score     # 0 to 1, given the part
float32[2] point  # x, y in pixels

# Each half of `pose` means something only if its flag is set.
bool position_valid
bool orientation_valid
# In Scene.frame_3d. +z points into the surface, and +x along the part's long axis.
geometry_msgs/Pose pose
float32 width  # of the part along the pose's y, in metres; only with a valid orientation
string no_3d   # why there is no position, if the scene has 3D
