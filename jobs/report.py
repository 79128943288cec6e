"""Write the report, after any stage that the run folder lacks.

spark-submit jobs/report.py CONF --out DIR [--left PATH] [--right PATH] [--model model.json] [--labels labels.csv]
"""

import sys

from arealink.cli import main

main(["link", *sys.argv[1:], "--until", "report"])
