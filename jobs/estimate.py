"""Fit the model, write model.json and parameters.csv, and stop.

spark-submit jobs/estimate.py CONF --out DIR [--left PATH] [--right PATH] [--model model.json] [--labels labels.csv]
"""

import sys

from arealink.cli import main

main(["link", *sys.argv[1:], "--until", "model"])
