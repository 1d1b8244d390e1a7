# One step of a plan.

string ROLE_GRIPPER=gripper          # the gripper touches here
string ROLE_TOOL=tool                # a tool that is held touches with this part
string ROLE_DESTINATION=destination  # a load is put here, or a tool applied

uint32 object_id  # in the scene; 0 from a planner that was not given the scene
string object_name
string part_name
string role

# False for a destination that cannot be seen yet. Then only the affordance's action is set.
bool point_valid
Affordance affordance
