import math

from torch import nn


class Tanh(nn.Sequential):
    def __init__(self, shape, actions, heads, width):
        hidden = nn.Linear(math.prod(shape), width), nn.Tanh()
        super().__init__(nn.Flatten(), *hidden, nn.Linear(width, heads * actions), nn.Unflatten(1, (heads, actions)))
