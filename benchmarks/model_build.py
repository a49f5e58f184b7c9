"""Building DenseNet-121 with cached weights, beside keras.applications with none.

python benchmarks/model_build.py
"""

import sys
from statistics import median

from processes import measure

PROGRAM = """
import json, time, keras, densenet_keras.models as ours
started = time.perf_counter()
{}
print(json.dumps({{"build": time.perf_counter() - started}}))
"""
BUILDS = ["ours.DenseNet121(weights='imagenet')", "keras.applications.DenseNet121(weights=None)"]

if __name__ == "__main__":
    for build in BUILDS:
        runs = [measure([sys.executable, "-c", PROGRAM.format(build)])["build"] for _ in range(3)]
        print(f"{median(runs):.2f} s  {build}")
