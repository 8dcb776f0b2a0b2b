"""A run as one HTML file that needs no network."""

from importlib.resources import files

import jinja2

from junctura.analyses.registry import get_analysis
from junctura.engine.finished import FinishedRun
from junctura.engine.json_text import json_bytes
from junctura.reporting import presentation
from junctura.reporting.methods import Methods, methods_of
from junctura_frontend import STATIC_FOLDER, plotly_script

_MOST_ROWS = 100
_SCRIPTS = ("draw.js", "saving.js")


def render_report(run: FinishedRun, methods: Methods | None = None) -> str:
    source = files("junctura_frontend").joinpath("report.html").read_text("utf-8")
    table = run.result.table
    return jinja2.Template(source, autoescape=True).render(
        title=get_analysis(run.analysis).title,
        summary=run.result.summary,
        provenance=run.provenance,
        methods=methods or methods_of([run]),
        sections=presentation.run_sections(run),
        figures=[
            (figure, json_bytes(figure.build(figure.view())).decode()) for figure in run.figures()
        ],
        table=presentation.Section(
            title=f"First {_MOST_ROWS} of {table.height:,} rows"
            if table.height > _MOST_ROWS
            else "Table",
            header=table.columns,
            rows=presentation.cells(table.head(_MOST_ROWS)),
        ),
        style=(STATIC_FOLDER / "style.css").read_text("utf-8"),
        plotly_script=plotly_script().read_text("utf-8"),
        draw_script="".join((STATIC_FOLDER / name).read_text("utf-8") for name in _SCRIPTS),
    )
