"""Small number formats for model weights."""

from .blocks import Block
from .brain import Brain
from .mini import Mini
