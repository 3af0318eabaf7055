"""Small number formats for model weights."""

from .blocks import Block
from .dtype_aliases import BF16, FP8
from .dtype_helpers import brain_pack, brain_unpack, mini_pack
