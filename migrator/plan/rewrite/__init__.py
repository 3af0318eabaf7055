"""The second step of a plan: run the passes, and check the text that they make."""
