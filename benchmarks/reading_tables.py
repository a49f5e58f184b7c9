"""How the time and memory of reading a table grow with its rows.

python benchmarks/reading_tables.py

The table has CheXpert's shape: fourteen 0/1 columns, a folder for each study, and nearly every
file called view1_frontal.jpg. The files are empty, because reading a table opens none of them.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = (22_300, 223_000)
FINDINGS = [f"Finding {letter}" for letter in "ABCDEFGHIJKLMN"]
# Each reading has a process of its own, so that its peak memory is its own.
READ = """
import json, resource, sys, time
from densenet_keras.data import load_dataset
start, wall = time.process_time(), time.perf_counter()
images = len(load_dataset(sys.argv[1], uncertain="ignore").train)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps([images, time.process_time() - start, time.perf_counter() - wall, peak]))
"""


def write_table(folder, rows):
    choose = random.Random(0).choices
    with (folder / "train.csv").open("w") as table:
        print("Path,Sex,Age,Frontal/Lateral,AP/PA", *FINDINGS, sep=",", file=table)
        for row in range(rows):
            path = f"train/patient{row // 3:05}/study{row % 3 + 1}/view1_frontal.jpg"
            (folder / path).parent.mkdir(parents=True)
            (folder / path).touch()
            marks = choose(["", "0.0", "1.0", "-1.0"], [12, 2, 3, 1], k=len(FINDINGS))
            about = ["Male", 20 + row % 70, "Frontal", "AP"]
            print(f"CheXpert-v1.0-small/{path}", *about, *marks, sep=",", file=table)


def main():
    print("| Rows | Given as | CPU seconds | Seconds | Peak MB |\n|---|---|---|---|---|")
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as name:
            write_table(Path(name), rows)
            for form, source in (("the table", Path(name, "train.csv")), ("its folder", name)):
                output = subprocess.check_output([sys.executable, "-c", READ, source])
                images, cpu, wall, peak = json.loads(output)
                print(f"| {images:,} | {form} | {cpu:.1f} | {wall:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
