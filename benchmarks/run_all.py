"""Every comparison with a peer, one after another. `./run benchmark` installs what this needs.

    ./run benchmark [FOLDER] [--only NAME...]

Those that need real photos run only if given a FOLDER with train/ and test/. On two cores the
others take about half an hour.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--only", nargs="+", help="names of scripts, such as training_step")
    arguments = parser.parse_args()

    scripts = {"interfaces": [], "model_build": [], "training_step": [], "serving": []}
    if folder := arguments.folder:
        scripts["inference"] = ["densenet121.tv_in1k", folder]
        scripts["fine_tuning"] = [folder, "--seeds", "1"]
    if unknown := set(arguments.only or ()) - scripts.keys():
        parser.error(f"choose from {', '.join(scripts)}, not {', '.join(unknown)}")
    for name in arguments.only or scripts:
        print(f"\n== {name} ==", flush=True)
        subprocess.run([sys.executable, HERE / f"{name}.py", *scripts[name]], check=True)


if __name__ == "__main__":
    main()
