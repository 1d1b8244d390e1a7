# A list of object-part-affordance triplets in place of the hierarchy.
extends: ../paper.yaml
out: runs/flat-triplets
answer_format: triplets
