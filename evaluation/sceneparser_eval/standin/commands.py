"""`sceneparser-eval tabletop` and `sceneparser-eval widen`."""

import argparse

from sceneparser_ros.core.errors import InputError

SCENES = 100


def tabletop(arguments: argparse.Namespace) -> None:
    from sceneparser_eval.standin.shapes import KINDS, UNSEEN
    from sceneparser_eval.standin.tabletop import write_tabletops

    if arguments.bag:
        if arguments.scenes not in (None, 1) or arguments.kinds != "known":
            raise InputError("--bag writes one scene of known kinds; drop --scenes and --kinds")
        from sceneparser_eval.standin.motions import write_moving

        write_moving(arguments.out, arguments.bag, arguments.frames, arguments.seed)
        return
    kinds = {"known": [*KINDS], "new": [*UNSEEN], "both": [*KINDS, *[*UNSEEN] * 5]}[arguments.kinds]
    counts = arguments.scenes or SCENES, arguments.frames
    print(write_tabletops(arguments.out, *counts, arguments.seed, kinds=kinds))


def widen(arguments: argparse.Namespace) -> None:
    from sceneparser_eval.standin import widen

    print(f"{widen.widen(arguments.standin, arguments.out):,} parameters in {arguments.out}")
