"""The parser and the planner probe, on a camera that is already running."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

PARAMETERS = {
    "model": "builtin, a folder, a hub name or a URL",
    "targets": "such as cup,knife",
    "target_frame": "tf frame of 3D results",
}


def config(name: str) -> PathJoinSubstitution:
    return PathJoinSubstitution([FindPackageShare("sceneparser"), "config", name])


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    # Only those that were given, so that the parameter file decides the others.
    chosen = {
        name: ParameterValue(given[name], value_type=str) for name in PARAMETERS if given[name]
    }
    shared = [given["params_file"], {"use_sim_time": given["use_sim_time"].lower() == "true"}]
    return [
        Node(
            package="sceneparser",
            executable="parser_node",
            parameters=[*shared, chosen],
            remappings=[("image", given["image"]), ("depth", given["depth"])],
            output="screen",
        ),
        Node(
            package="sceneparser",
            executable="planner_probe_node",
            parameters=shared,
            remappings=[("image", given["image"])],
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=[
                "-d",
                config("sceneparser.rviz"),
                "-f",
                given["target_frame"] or "camera_link",
            ],
            parameters=shared[1:],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("image", default_value="image", description="camera topic"),
            DeclareLaunchArgument("depth", default_value="depth", description="depth topic"),
            *(
                DeclareLaunchArgument(n, default_value="", description=d)
                for n, d in PARAMETERS.items()
            ),
            DeclareLaunchArgument("params_file", default_value=config("sceneparser.yaml")),
            DeclareLaunchArgument("use_sim_time", default_value="false"),
            DeclareLaunchArgument("rviz", default_value="false"),
            OpaqueFunction(function=nodes),
        ]
    )
