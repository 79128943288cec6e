"""Add, correct or remove records of a finished run.

spark-submit jobs/update.py RUN [FILE] --source NAME [--remove IDS]
"""

import sys

from arealink.cli import main

main(["update", *sys.argv[1:]])
