# Where on a part an action is done.

# Values of `no_3d_code`. docs/codes.md explains each.
string NO_3D_NO_DEPTH_ON_OBJECT=no_depth_on_object
string NO_3D_NO_DEPTH_ON_PART=no_depth_on_part
string NO_3D_SEE_THROUGH=see_through
string NO_3D_POINT_OUTSIDE_PART=point_outside_part
string NO_3D_NOT_CONFIRMED=not_confirmed
string NO_3D_COVERED=covered
string NO_3D_UNKNOWN=unknown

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
string no_3d_code
