"""Find the conversions that are written inline, and the text that each can be replaced in."""
