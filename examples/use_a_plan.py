"""Asks for a plan, and works out where the gripper must go for each step.

python use_a_plan.py "put the mug in the drawer"
"""

import sys
from typing import Any

import rclpy
from rclpy.action import ActionClient
from sceneparser.action import PlanTask
from sceneparser.srv import Resolve
from scipy.spatial.transform import Rotation

STAND_OFF = 0.10  # metres


def wait(node: Any, future: Any) -> Any:
    rclpy.spin_until_future_complete(node, future)
    return future.result()


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("robot")
    planner = ActionClient(node, PlanTask, "planner_probe/plan_task")
    resolver = node.create_client(Resolve, "planner_probe/resolve")
    planner.wait_for_server()
    resolver.wait_for_service()
    goal = wait(node, planner.send_goal_async(PlanTask.Goal(task=sys.argv[1])))
    plan = wait(node, goal.get_result_async()).result.plan
    if plan.status != plan.STATUS_OK:
        # A robot would branch on the code, and retry after plan.CODE_SCENE_TOO_OLD, for example.
        sys.exit(f"{plan.code}: {plan.reason}")

    for step in plan.steps:
        if not step.point_valid:  # the inside of a drawer, which the earlier steps have opened
            answer = wait(node, resolver.call_async(Resolve.Request(step=step)))
            if not answer.found:
                sys.exit(f"{answer.code}: {answer.message}")
            step = answer.step
        place = step.affordance
        if not (place.position_valid and place.orientation_valid):
            sys.exit(f"the {step.object_name}'s {step.part_name} has no pose. {place.no_3d}")
        p = place.pose.position
        q = place.pose.orientation
        inwards = Rotation.from_quat([q.x, q.y, q.z, q.w]).apply([0, 0, 1])
        approach = [p.x, p.y, p.z] - STAND_OFF * inwards
        # Here a robot would move to `approach`, go straight to the pose, and do the action.
        where = f"{approach.round(3)} in {plan.frame_3d}"
        print(f"{step.role}: {place.action} {step.object_name} from {where}")


if __name__ == "__main__":
    main()
