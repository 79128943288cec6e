"""Score and decide the pairs, and write everything but the report.

spark-submit jobs/score.py CONF --out DIR [--left PATH] [--right PATH] [--model model.json] [--labels labels.csv]
"""

import sys

from arealink.cli import main

main(["link", *sys.argv[1:], "--until", "pairs"])
