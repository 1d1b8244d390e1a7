# The objects in one camera frame. Check `status` before reading `objects`.

string STATUS_OK=ok                # complete: an empty list means that nothing is there
string STATUS_TRUNCATED=truncated  # what is listed is whole, but more may be there
string STATUS_FAILED=failed        # nothing is known about this frame

std_msgs/Header header  # the image's own: capture time and optical frame

string status
string error      # why, unless the status is ok
string model      # the parser that produced this
string[] targets  # what was looked for; empty means the whole scene

uint32 width   # of the image, in whose pixels all boxes and points are given
uint32 height

# The frame of every 3D field below, as it was at the capture time. Empty without depth.
string frame_3d
string no_3d  # why, if it is empty

Object[] objects
string[] dropped  # what filters or tracking removed, and why

float32 latency_ms  # spent in the parser
float32 age_ms      # on ~/tracked: how long before this frame the parsed one was captured
string[] answers    # on request: what the model wrote, one for each target
