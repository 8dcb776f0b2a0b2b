"""Kills parts of a server at random and fills its disk, while people upload and run.

python -m benchmarks.faults [--kills 200] [--seed 0] [--deployment sqlite|postgres-redis]

It harms only processes that it has started, and fills only a tmpfs that it has mounted. Where it
may not mount one, it leaves the full disk out, and says so.
"""

import random
import time
from collections import Counter
from dataclasses import dataclass

from harness.faults.clients import Clients
from harness.faults.deployment import deployment
from harness.faults.run import check_files, check_logs, check_runs, check_three_tries
