"""What a live update costs early and late in a night, and what the night leaves behind.

python -m benchmarks.instruments

Each update adds 100 traces of 1,000 samples, in this process: storing them, reading them, and
adding them to the live result. Times are CPU times.
"""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import under_new_noise
from junctura.core.progress import no_progress
from junctura.services import jobs
from junctura.services.accounts import credentials
from junctura.services.datasets import catalog, live, uploads
from junctura.services.scheduling import tasks
from junctura.services.site import Settings, Site
from junctura.store.tables import Reading
from junctura.traces.simulator import simulate_traces

TRACES, SAMPLES = 100, 1000
# So many updates are made after each of these counts of traces.
UPDATES, STAGES = 30, (2_000, 40_000)
READ = {"unit": "g0", "step_nm": 0.005}


class Night:
    def __init__(self, folder, blocks, streams):
        self.site = Site(Settings(data_dir=folder))
        self.site.prepare()
        self.user, self.blocks, self.streams = (
            credentials.first_administrator(self.site),
            blocks,
            streams,
        )
        self.dataset, self.count = self.new_dataset(), 0
        self.size_bytes = 0

    def new_dataset(self):
        request = catalog.DatasetRequest(name="night", read=READ)
        return catalog.create(self.site, self.user, request).id

    def next_block(self):
        traces = self.blocks[self.count // TRACES % len(self.blocks)]
        return (as_stream if self.streams else as_file)(under_new_noise(traces, TRACES, self.count))

    def write(self, block):
        name, offset = ("stream.txt", self.size_bytes) if self.streams else (f"{self.count}.npy", 0)
        with self.site.files.incoming() as incoming:
            incoming.write(block)
            sending = uploads.UploadOptions(offset=offset)
            uploads.add_file(self.site, self.user, self.dataset, name, incoming, sending)
        self.count, self.size_bytes = self.count + TRACES, self.size_bytes + len(block)

    def update(self):
        """As a worker would."""
        while not live.get_view(self.site, self.user, self.dataset).is_current:
            with self.site.database.reading() as db:
                queued = db.query(Reading.id).filter_by(state="queued").scalar()
            if queued:
                claim = tasks.claim(self.site, queued, "benchmark")
                outcome = jobs.perform(self.site, claim, no_progress)
                assert isinstance(outcome, tasks.Success), outcome
                with self.site.database.writing() as db:
                    db.get_one(Reading, queued).started_at = None  # So that no rest follows.
                tasks.finish(self.site, claim, outcome)

    def cpu_ms(self):
        block = self.next_block()
        start = time.process_time()
        self.write(block)
        self.update()
        return 1000 * (time.process_time() - start)

    def megabytes(self, folder):
        files = (self.site.settings.data_dir / folder).rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def as_file(traces):
    np.save(file := io.BytesIO(), traces)
    return file.getvalue()


def as_stream(traces):
    """Every other trace is run backwards, as the push that closes the junction again."""
    cycles = np.concatenate([trace[:: (-1) ** n] for n, trace in enumerate(traces)])
    return b"".join(b"%.5e\n" % value for value in cycles.tolist())


def main():
    traces = simulate_traces(20 * TRACES, samples=SAMPLES, seed=1).conductance_g0
    blocks = np.split(np.nan_to_num(traces), 20)
    early, late = (f"Update after {count:,} traces (ms)" for count in STAGES)
    print(
        f"| Instrument writes | {early} | {late} | All at once (ms) | Sent (MB) | Stored (MB) ",
        end="",
    )
    print("| Samples read (MB) | Output folders | Open files gained |\n" + "| --- " * 9 + "|")
    for title, streams in (("A file each time", False), ("One text stream", True)):
        with tempfile.TemporaryDirectory() as folder:
            night, cells = Night(Path(folder), blocks, streams), []
            for count in STAGES:
                while night.count < count:
                    night.write(night.next_block())
                night.update()
                opened = psutil.Process().num_fds()
                cells.append(np.mean([night.cpu_ms() for _ in range(UPDATES)]))
            left = [night.size_bytes / 1e6, night.megabytes("uploads"), night.megabytes("outputs")]
            left += [
                len(list(Path(folder, "outputs").iterdir())),
                psutil.Process().num_fds() - opened,
            ]
            change = catalog.DatasetChange(read=READ | {"step_nm": 0.004})
            catalog.change(night.site, night.user, night.dataset, change)
            cells += [night.cpu_ms(), *left]
            print(f"| {title} | {' | '.join(f'{cell:,.0f}' for cell in cells)} |")


if __name__ == "__main__":
    main()
