"""Kills parts of a server at random and fills its disk, while people upload and run.

python -m benchmarks.faults [--kills 200] [--seed 0] [--deployment sqlite|postgres-redis]

It harms only processes that it has started, and fills only a tmpfs that it has mounted. Where it
may not mount one, it leaves the full disk out, and says so.
"""

import random
import time
from collections import Counter
from dataclasses import dataclass

from benchmarks.faults.checks import check_files, check_logs, check_runs, check_three_tries
from benchmarks.faults.deployment import deployment
from benchmarks.faults.people import People

DEPLOYMENTS = ("sqlite", "postgres-redis")
_KILLS_PER_FULL_DISK = 10


@dataclass(frozen=True)
class Report:
    harm: Counter
    files: int
    runs: Counter
    answers: Counter
    # Empty if all is well.
    faults: list[str]


def fault_run(name, kills, seed=0, pause_s=1.5, with_three_tries=True):
    chance, harm = random.Random(seed), Counter()
    with deployment(name, seed) as parts:
        people = People(parts.server, seed)
        with people.at_work():
            victims = []
            for number in range(kills):
                # Shuffled rounds, so that even a short run has victims of every kind.
                victims = victims or chance.sample(parts.kinds, len(parts.kinds))
                time.sleep(chance.uniform(0, 2 * pause_s))
                if number % _KILLS_PER_FULL_DISK == 1 and parts.disk:
                    parts.disk.fill(for_s=chance.uniform(1, 2) * pause_s)
                    harm["full disk"] += 1
                parts.kill(victims[-1])
                harm[victims.pop()] += 1
            parts.wait_until_whole()
        runs, faults = check_runs(parts.server, people)
        faults += check_files(parts.server, people) + people.faults
        faults += check_three_tries(parts) if with_three_tries else []
        faults += check_logs(parts.log_path)
    return Report(harm, len(people.files), runs, people.answers, faults)
