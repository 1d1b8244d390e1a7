"""`sceneparser-eval stats`: a data set's size, density, vocabularies and commonest chains."""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.metrics import ratio
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.protocol import placeholders
from sceneparser_ros.protocol.placeholders import normalise


@dataclass
class Census:
    """How often each name occurs under each parent. Placeholders are not counted."""

    images: int = 0
    objects: Counter[str] = field(default_factory=Counter)
    parts: Counter[tuple[str, str]] = field(default_factory=Counter)
    chains: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    @classmethod
    def of(cls, annotations: Iterable[Annotation]) -> "Census":
        census = cls()
        for annotation in annotations:
            census.images += 1
            for item in annotation.objects or ():
                name = normalise(item.phrase)
                census.objects[name] += 1
                for part in item.parts or ():
                    part_name = normalise(part.part_name)
                    if part_name and part_name not in placeholders.PARTS:
                        census.parts[name, part_name] += 1
                        for affordance in part.affordances or ():
                            if (action := normalise(affordance.action)) not in placeholders.ACTIONS:
                                census.chains[name, part_name, action] += 1
        return census

    def summary(self, top: int) -> dict[str, Any]:
        names: dict[str, Counter[str]] = {"objects": self.objects}
        for kind, paths in (("parts", self.parts.items()), ("actions", self.chains.items())):
            names[kind] = Counter()
            for path, count in paths:
                names[kind][path[-1]] += count
        names["compositions"] = Counter({" > ".join(c): n for c, n in self.chains.items()})
        objects = self.objects.total()
        parts = self.parts.total()
        chains = self.chains.total()
        return {
            "counts": {
                "images": self.images,
                "objects": objects,
                "parts": parts,
                "affordances": chains,
            },
            "density": {
                "objects_per_image": ratio(objects, self.images),
                "parts_per_image": ratio(parts, self.images),
                "affordances_per_image": ratio(chains, self.images),
                "parts_per_object": ratio(parts, objects),
                "affordances_per_part": ratio(chains, parts),
            },
            "vocabulary": {kind: len(counts) for kind, counts in names.items()},
        } | {f"top_{kind}": dict(counts.most_common(top)) for kind, counts in names.items()}


def stats_command(arguments: argparse.Namespace) -> None:
    summaries = {
        str(path): Census.of(read_lines(path, Annotation)).summary(arguments.top)
        for path in arguments.annotations
    }
    for path, summary in summaries.items():
        if not summary["counts"]["images"]:
            raise InputError(f"{path}: the file has no lines")
    if arguments.json:
        print(json.dumps(summaries, indent=1))
        return
    for path, summary in summaries.items():
        print(path)
        for section, values in summary.items():
            print(f"  {section.replace('_', ' ')}")
            for name, value in values.items():
                print(f"    {round(value, 2):>10,}  {name}")
