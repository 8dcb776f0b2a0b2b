"""Warming up leaves a user nothing to compile."""

import json
import subprocess
import sys

# In a process of its own, where no other test has called a kernel.
LIST_UNREACHED = """
import importlib, json, pathlib, re
from numba.extending import is_jitted
import junctura
from junctura.analyses.registry import NAMES
from junctura_worker.warm_up import warm_up

for name in NAMES:
    warm_up(name)
package, kernels = pathlib.Path(junctura.__file__).parent, set()
for file in package.rglob("*.py"):
    if re.search("njit|compiled import", file.read_text(encoding="utf-8")):
        module = ".".join(file.relative_to(package.parent).with_suffix("").parts)
        kernels |= {v for v in vars(importlib.import_module(module)).values()
                    if is_jitted(v)}
inner = {name for kernel in kernels for name in kernel.py_func.__code__.co_names}
print(json.dumps({k.__name__: bool(k.signatures) for k in kernels if k.__name__ not in inner}))
"""


def test_the_examples_reach_every_kernel():
    output = subprocess.check_output([sys.executable, "-c", LIST_UNREACHED], text=True)
    reached = json.loads(output)
    assert reached["scan_traces"]
    assert [name for name, is_reached in reached.items() if not is_reached] == []
