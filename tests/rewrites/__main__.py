"""The long run: `python -m tests.rewrites`. It exits with 1 on any failure."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from tests import support
from tests.rewrites.campaign import Campaign
from tests.rewrites.shrink import Shrinker, save
from tests.rewrites.tool import Tool


def _options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--probes", type=int, default=2000, help="how many to have rewritten on each compiler"
    )
    parser.add_argument("--mojo", default="0.26.1,1.2", help="the compilers, with commas between")
    parser.add_argument("--tool", type=Path, default=support.ROOT, help="the tree of the tool")
    parser.add_argument("--keep", type=Path, help="where failures go; else a new temporary folder")
    parser.add_argument(
        "--accept",
        action="append",
        metavar="CAUSES",
        help="use only this value, or '' for default flags; may be repeated",
    )
    parser.add_argument(
        "--cases", type=int, default=1, help="how many to keep for each kind of failure and target"
    )
    parser.add_argument("--no-shrink", action="store_true", help="keep failures as they were found")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="batches at a time")
    options = parser.parse_args()
    if not (options.tool / "migrator/__main__.py").is_file():
        parser.error(f"{options.tool} is no tree of the tool")
    known = {support.release(version): version for version in support.CI_VERSIONS}
    options.versions = [known.get(support.release(name)) for name in options.mojo.split(",")]
    if None in options.versions:
        parser.error(f"--mojo takes {' and '.join(support.CI_VERSIONS)}")
    return options


def main():
    options = _options()
    tool = Tool(options.tool)
    flag_sets = dict.fromkeys(options.accept, 1) if options.accept else tool.flag_sets()
    has_failed = False
    for version in options.versions:
        campaign = Campaign(tool, version, flag_sets, options.seed)
        start = time.monotonic()
        for _ in campaign.run(options.probes, options.jobs):
            progress = (
                f"{campaign.rewritten.total():,} rewritten in {time.monotonic() - start:.0f} s"
            )
            print(f"Mojo {version}: {progress}", file=sys.stderr, flush=True)
        print(campaign.summary(), flush=True)
        has_failed |= bool(campaign.failing) or campaign.rewritten.total() < options.probes
        examples = campaign.examples(options.cases)
        if not options.no_shrink:
            examples = Shrinker(tool, version, flag_sets).shrink(examples)
        for kind, outcome in examples:
            options.keep = options.keep or tempfile.mkdtemp(prefix="rewrites-found-")
            print(f"{save(kind, outcome, version, options.keep)}: {kind}", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
