# Points with no context.
extends: ../paper.yaml
out: runs/point
answer_format: points
