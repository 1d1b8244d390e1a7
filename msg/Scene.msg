# The objects in one camera frame. Check `status` before reading `objects`.

string STATUS_OK=ok                # complete: an empty list means that nothing is there
string STATUS_TRUNCATED=truncated  # what is listed is whole, but more may be there
string STATUS_FAILED=failed        # nothing is known about this frame

# Values of `no_3d_code` and `dropped_codes`. docs/codes.md explains each.
string NO_3D_NO_DEPTH=no_depth
string NO_3D_DEPTH_OUT_OF_SYNC=depth_out_of_sync
string NO_3D_DEPTH_STOPPED=depth_stopped
string NO_3D_BAD_DEPTH=bad_depth
string NO_3D_DEPTH_UNITS=depth_units
string NO_3D_BAD_CALIBRATION=bad_calibration
string NO_3D_NOT_OPTICAL=not_optical
string NO_3D_NO_TRANSFORM=no_transform
string NO_3D_UNKNOWN=unknown
string DROPPED_LOW_SCORE=low_score
string DROPPED_IGNORE_MASK=ignore_mask
string DROPPED_NOT_VERIFIED=not_verified
string DROPPED_LOST=lost
string DROPPED_COVERED=covered
string DROPPED_UNKNOWN=unknown

std_msgs/Header header  # the image's own: capture time and optical frame

string status
string error      # why, unless the status is ok
string model      # the parser that produced this
string[] targets  # what was looked for; empty means the whole scene

uint32 width   # of the image, in whose pixels all boxes and points are given
uint32 height
uint16 rotate  # degrees clockwise that make it upright

# The frame of every 3D field below, as it was at the capture time. Empty without depth.
string frame_3d
string no_3d  # why, if it is empty
string no_3d_code

Object[] objects
string[] dropped        # what filters or tracking removed, and why
string[] dropped_codes  # one for each

float32 latency_ms  # spent in the parser
float32 age_ms      # of the parsed frame: on ~/tracked, and where a camera repeats a stamp
string[] answers    # on request: what the model wrote, one for each target
