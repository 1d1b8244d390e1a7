# Points under their objects and parts, which is the paper's own recipe.
extends: ../paper.yaml
out: runs/object-part-point
