"""Generated programs are migrated, and must then compile, give the same bits and keep their comments.

A probe is one generated package: a conversion, and some cases that use it. `probes.py` composes a
probe, `trial.py` judges a batch of them, and `shrink.py` makes a failure small. Nothing here imports
the tool's prover, so that the two cannot share a mistake.
"""
