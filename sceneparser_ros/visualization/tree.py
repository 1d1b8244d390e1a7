"""A scene as text for people."""

from collections.abc import Sequence

from rich.text import Text
from rich.tree import Tree

from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.visualization.overlay import colour_of


def _line(name: str, style: str, score: float, place: Sequence[float]) -> Text:
    numbers = ", ".join(f"{value:.0f}" for value in place)
    return Text.assemble((name, style), (f"  {score:.2f}  [{numbers}]", "dim"))


def scene_tree(scene: Scene, *, raw: bool = False) -> Tree:
    when = "" if scene.stamp_ns is None else f" at {scene.stamp_ns / 1e9:.3f} s"
    facts = f"  {scene.width}x{scene.height}, {scene.model}, {scene.stats.latency_ms:.0f} ms"
    tree = Tree(Text.assemble((f"{scene.image_path}{when}", "bold"), (facts, "dim")))
    if scene.status != "ok":
        tree.add(Text(f"{scene.status}: {scene.error}", "red"))
    elif not scene.objects:
        tree.add(Text("nothing found", "dim"))
    for index, item in enumerate(scene.objects):
        name = item.name if item.id is None else f"{item.name} #{item.id}"
        style = "bold black on rgb({},{},{})".format(*colour_of(item, index))
        branch = tree.add(_line(name, style, item.score, item.bbox))
        for part in item.parts:
            twig = branch.add(_line(part.part_name, "", part.score, part.bbox))
            for affordance in part.affordances:
                line = _line(affordance.action, "italic", affordance.score, affordance.point)
                if affordance.position:
                    line.append("  ({:.3f}, {:.3f}, {:.3f}) m".format(*affordance.position))
                twig.add(line.append(f"  {affordance.no_3d or ''}".rstrip(), "dim"))
    notes = [f"no 3D: {scene.no_3d}"] if scene.no_3d else []
    for note in notes + [f"dropped {what}" for what in scene.dropped]:
        tree.add(Text(note, "dim"))
    if raw:
        for text in filter(None, scene.texts):
            tree.add(Text(f"answer: {text}", "dim"))
    return tree
