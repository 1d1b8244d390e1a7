"""The real parser node, with a parser that waits while a file exists, and raises on grey."""

import sys
import time
from pathlib import Path

from sceneparser_ros.nodes.parser_node import main
from sceneparser_ros.parsers.vlm.parser import VlmParser

gate, parse = Path(sys.argv[1]), VlmParser._parse


def altered(self, requests, cancel):
    print("parsing", flush=True)
    while gate.exists():
        time.sleep(0.01)
    if (requests[0].rgb == 128).all():
        raise ZeroDivisionError("the parser broke")
    return parse(self, requests, cancel)


VlmParser._parse = altered
main()
