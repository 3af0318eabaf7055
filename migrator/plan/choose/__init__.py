"""The first step of a plan: decide what is to become of each target."""
