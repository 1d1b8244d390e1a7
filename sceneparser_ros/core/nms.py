"""Greedy non-maximum suppression (NMS). The caller ranks the items and says what a duplicate is."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def nms(ranked: Iterable[Item], duplicates: Callable[[Item, Item], bool]) -> Iterator[Item]:
    """Each item for which `duplicates(item, kept)` holds for no item that was kept before it.

    It is lazy, so a caller that needs the best few pays only for those.
    """
    return (cluster[0] for cluster in _clusters(ranked, duplicates, keep_members=False))


def duplicate_clusters(
    ranked: Iterable[Item], duplicates: Callable[[Item, Item], bool]
) -> list[list[Item]]:
    """Each kept item, followed by its duplicates. A duplicate of a duplicate is one too."""
    return list(_clusters(ranked, duplicates, keep_members=True))


def _clusters(
    ranked: Iterable[Item], duplicates: Callable[[Item, Item], bool], *, keep_members: bool
) -> Iterator[list[Item]]:
    """Yields each cluster when its first item is met. Later items may still join it."""
    clusters: list[list[Item]] = []

    def cluster_of(item: Item) -> list[Item] | None:
        for cluster in clusters:
            for member in reversed(cluster):
                if duplicates(item, member):
                    return cluster
        return None

    for item in ranked:
        cluster = cluster_of(item)
        if cluster is None:
            clusters.append([item])
            yield clusters[-1]
        elif keep_members:
            cluster.append(item)
