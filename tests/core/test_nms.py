from itertools import count, islice

from sceneparser_ros.core.nms import duplicate_clusters, nms


def adjacent(a, b):
    return abs(a - b) <= 1


def test_only_kept_items_suppress():
    assert list(nms([5, 6, 7, 8, 4], adjacent)) == [5, 7]


def test_a_duplicate_of_a_duplicate_joins_the_cluster():
    assert duplicate_clusters([5, 9, 6, 7, 10], adjacent) == [[5, 6, 7], [9, 10]]


def test_items_are_read_only_as_far_as_needed():
    items = count()
    assert list(islice(nms(items, adjacent), 2)) == [0, 2]
    assert next(items) == 3
