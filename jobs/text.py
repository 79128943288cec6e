"""Text classification.

spark-submit jobs/text.py fit TRAIN --out MODEL
spark-submit jobs/text.py predict MODEL DATA --out OUT
spark-submit jobs/text.py evaluate MODEL DATA
"""

import sys

from arealink.cli import main

main(["text", *sys.argv[1:]])
