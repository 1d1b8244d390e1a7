# Steps for a task, in order. There are none unless the status is ok.

string STATUS_OK=ok
string STATUS_REFUSED=refused  # the task cannot be done in this scene, or the scene is too old
string STATUS_FAILED=failed    # the planner or the parser had a fault

# Values of `code`, here and in the Locate and Resolve services. docs/codes.md explains each.
string CODE_NOT_UNDERSTOOD=not_understood
string CODE_NOTHING_TO_DO=nothing_to_do
string CODE_IMPOSSIBLE=impossible
string CODE_AMBIGUOUS=ambiguous
string CODE_FORBIDDEN=forbidden
string CODE_UNSAFE=unsafe
string CODE_OBJECT_NOT_FOUND=object_not_found
string CODE_AFFORDANCE_NOT_FOUND=affordance_not_found
string CODE_SCENE_INCOMPLETE=scene_incomplete
string CODE_MODEL_REFUSED=model_refused
string CODE_NO_SCENE=no_scene
string CODE_SCENE_TOO_OLD=scene_too_old
string CODE_TIME_JUMPED=time_jumped
string CODE_PARSE_FAILED=parse_failed
string CODE_NO_IMAGE=no_image
string CODE_BAD_REQUEST=bad_request
string CODE_BUSY=busy
string CODE_CANCELLED=cancelled
string CODE_PLANNER_UNAVAILABLE=planner_unavailable
string CODE_BAD_REPLY=bad_reply
string CODE_INTERNAL_ERROR=internal_error
string CODE_UNKNOWN=unknown

std_msgs/Header header  # of the image that the steps are in

string task
string planner
string status
string reason    # why, unless the status is ok
string code      # the same, for programs
string frame_3d  # of the steps' poses; empty without depth
Step[] steps
