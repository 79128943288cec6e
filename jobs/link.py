"""The whole linkage.

spark-submit jobs/link.py CONF --out DIR [--left PATH] [--right PATH] [--model model.json] [--labels labels.csv]
"""

import sys

from arealink.cli import main

main(["link", *sys.argv[1:]])
