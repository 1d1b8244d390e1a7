"""How many draft tokens a pass should carry.

A pass has a fixed cost, mostly reading the weights, and a cost for each token. The costs come
from the model's shape and not from a clock, so the same frames always take the same passes.
"""

from sceneparser_ros.parsers.vlm.config import TextConfig

# The quickest of 128, 192, 256 and 384 on an H200.
GPU_WIDTH = 384
_CPU_WIDTH = 256
# On a CPU, in units of one multiply-add:
_PER_WEIGHT_READ = 11
_PER_LAYER = 35e6  # Python and kernel launches
_MAX_COST = 5  # times the fixed cost; beyond it, drafts are recomputed more than they are used
_LEAST = 4


class Widths:
    def __init__(self, config: TextConfig, device: str) -> None:
        fixed = config.weights * _PER_WEIGHT_READ + config.num_hidden_layers * _PER_LAYER
        # Tokens that cost as much as the pass's fixed part.
        self._break_even = fixed / config.weights if device == "cpu" else None
        self._yield = 8.0  # tokens that a lane has lately gained in a pass

    def record(self, tokens: int) -> None:
        self._yield += (tokens - self._yield) / 8

    def room(self, lanes: int) -> int:
        """Draft tokens for each lane."""
        total = GPU_WIDTH
        if self._break_even:
            # Spend at most half of what drafts have been saving, so that a model whose drafts
            # fail is still no slower than one token a pass.
            cost = min((self._yield - 1) / 2, _MAX_COST - 1)
            total = min(int(cost * self._break_even), _CPU_WIDTH)
        # Many lanes widen the pass, since a lane with a short draft needs many more of them.
        return max(total // min(lanes, 4) - 1, _LEAST)
