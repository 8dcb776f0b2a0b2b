"""Kills parts of a server at random and fills its disk, while people upload and run.

python -m benchmarks.faults [--kills 200] [--seed 0] [--deployment sqlite|postgres-redis]

It harms only processes that it has started, and fills only a tmpfs that it has mounted. Where it
may not mount one, it leaves the full disk out, and says so.
"""

import argparse
import sys

from harness.faults.run import DEPLOYMENTS, fault_run


def listed(counts):
    return ", ".join(f"{name}: {count:,}" for name, count in sorted(counts.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deployment", choices=DEPLOYMENTS)
    options = parser.parse_args()

    found = []
    print("| Deployment | Harm | Files acknowledged | Runs | Answers | Faults |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)
    for name in [options.deployment] if options.deployment else DEPLOYMENTS:
        report = fault_run(name, options.kills, options.seed)
        harm = listed(report.harm) + "; no full disk" * ("full disk" not in report.harm)
        cells = name, harm, f"{report.files:,}", listed(report.runs), listed(report.answers)
        print(f"| {' | '.join(cells)} | {len(report.faults)} |", flush=True)
        found += report.faults
    sys.exit("\n".join(dict.fromkeys(found)) or 0)


if __name__ == "__main__":
    main()
