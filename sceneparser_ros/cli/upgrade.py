"""`sceneparser upgrade`: a copy of a bag that plays with the current message types."""

import argparse
import logging

from sceneparser_ros.core.errors import naming
from sceneparser_ros.core.signals import stoppable
from sceneparser_ros.sensors.bag_upgrade import upgrade_bag

log = logging.getLogger(__name__)


def upgrade(arguments: argparse.Namespace) -> None:
    with stoppable(), naming(arguments.bag):
        rewritten = upgrade_bag(arguments.bag, arguments.out)
    for topic, count in sorted(rewritten.items()):
        log.info("%s: %d rewritten", topic, count)
    log.info("the upgraded bag is in %s", arguments.out)
