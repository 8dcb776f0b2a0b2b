import argparse
import sys

from benchmarks import faults


def listed(counts):
    return ", ".join(f"{name}: {count:,}" for name, count in sorted(counts.items()))


def main():
    parser = argparse.ArgumentParser(description=faults.__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deployment", choices=faults.DEPLOYMENTS)
    options = parser.parse_args()

    found = []
    print("| Deployment | Harm | Files acknowledged | Runs | Answers | Faults |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)
    for name in [options.deployment] if options.deployment else faults.DEPLOYMENTS:
        report = faults.fault_run(name, options.kills, options.seed)
        harm = listed(report.harm) + "; no full disk" * ("full disk" not in report.harm)
        cells = name, harm, f"{report.files:,}", listed(report.runs), listed(report.answers)
        print(f"| {' | '.join(cells)} | {len(report.faults)} |", flush=True)
        found += report.faults
    sys.exit("\n".join(dict.fromkeys(found)) or 0)


main()
