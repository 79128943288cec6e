"""Compare the pairs, write patterns/, and stop.

spark-submit jobs/count_patterns.py CONF --out DIR [--left PATH] [--right PATH] [the other options of link.py]
"""

import sys

from arealink.cli import main

main(["link", *sys.argv[1:], "--until", "patterns"])
