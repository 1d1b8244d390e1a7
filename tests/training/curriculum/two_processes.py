"""Run by torchrun: prints what each process decodes, and how ZeRO-2 sums in bfloat16."""

import json
import sys
from pathlib import Path

import torch
from torch import nn

from sceneparser_eval.distributed import processes
from sceneparser_ros.core.errors import InputError
from sceneparser_training import examples
from sceneparser_training.curriculum import optimisers
from sceneparser_training.curriculum.recipe import read_recipe
from sceneparser_training.devices import lend_to_deepspeed


class Sum(nn.Module):
    """Each weight's gradient is the number that a pass is given."""

    def __init__(self):
        super().__init__()
        self.large, self.small = (nn.Parameter(torch.zeros(n, n)) for n in (24, 7))

    def forward(self, number):
        return (self.large.sum() + self.small.sum()).float() * number


def norm_of_many_passes():
    optimisers.BUCKET = 100  # under one tensor's size, as the real one is under the embeddings'
    zero = optimisers.Zero2(Sum().bfloat16(), read_recipe(Path("paper")), torch.bfloat16)
    for index, number in enumerate([256] + [0.5] * 8):  # in bfloat16, 256 + 0.5 is 256
        zero.accumulate(number, last=index == 8)
    return zero.step()


with processes() as here:
    lend_to_deepspeed(torch.device("cpu"))
    decoded, real = [], examples.checked_size
    examples.checked_size = lambda path: decoded.append(str(path)) or real(path)
    found = examples.read_examples(Path(sys.argv[1]), None, processes=here)
    result = {"decoded": sorted(decoded), "found": [[str(e.image), e.size] for e in found]}
    try:
        examples.read_examples(Path(sys.argv[2]), None, processes=here)
    except InputError as error:
        result["error"] = str(error)
    results = here.gather(result | {"norm": norm_of_many_passes()})
    if not here.rank:
        Path(sys.argv[3]).write_text(json.dumps(results))
