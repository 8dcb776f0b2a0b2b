"""A first dataset to try, with its blank."""

import io

import numpy as np

from junctura.services.datasets import catalog as datasets
from junctura.services.datasets import uploads
from junctura.services.datasets.catalog import DatasetRequest, DatasetView, Details
from junctura.services.site import Site
from junctura.store.tables import User

_EXAMPLE_NOTES = (
    "Simulated: 25% of the traces have a plateau near log G = −3.2, and 15% one near −4.7."
)


def create_example(site: Site, user: User, project_id: str | None) -> DatasetView:
    """Simulated traces, uploaded like any others."""
    from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces

    junction = Junction(tunnelling_decades_per_nm=6)
    amplifier = Amplifier(noise_g0=1.2e-7, ripple_g0=6e-8, undershoot=0.1)
    molecules = [
        Molecule(log_g0=-3.2, length_nm=0.6, slope_decades_per_nm=0.3, share=0.25),
        Molecule(log_g0=-4.7, length_nm=1.1, slope_decades_per_nm=0.3, share=0.15),
    ]
    for name, count, present, notes in [
        ("Example: blank", 1000, [], "Simulated: tunnelling alone."),
        ("Example: two conductance states", 2000, molecules, _EXAMPLE_NOTES),
    ]:
        traces = simulate_traces(count, present, junction, amplifier, seed=count)
        read, details = (
            {"unit": "g0", "step_nm": traces.step_nm},
            Details(tags=["simulated"], notes=notes),
        )
        request = DatasetRequest(name=name, read=read, project=project_id, details=details)
        dataset = datasets.create(site, user, request)
        np.save(content := io.BytesIO(), traces.conductance_g0)
        with site.files.incoming() as incoming:
            incoming.write(content.getbuffer())
            uploads.add_file(site, user, dataset.id, "simulated-traces.npy", incoming)
    return datasets.get(site, user, dataset.id)
