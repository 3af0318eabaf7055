"""The one filter on words. It only skips work: tests/targets/test_prefilter.py runs without it."""
