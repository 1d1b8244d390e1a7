# Steps for a task, in order. There are none unless the status is ok.

string STATUS_OK=ok
string STATUS_REFUSED=refused  # the task cannot be done in this scene, or the scene is too old
string STATUS_FAILED=failed    # the planner or the parser had a fault

std_msgs/Header header  # of the image that the steps are in

string task
string planner
string status
string reason    # why, unless the status is ok
string frame_3d  # of the steps' poses; empty without depth
Step[] steps
