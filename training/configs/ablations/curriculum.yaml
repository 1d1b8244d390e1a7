# The paper's own recipe: a nested hierarchy, with ever more placeholders.
extends: ../paper.yaml
out: runs/curriculum
