# Points under their objects.
extends: ../paper.yaml
out: runs/object-point
answer_format: object_points
