"""The page: HTML, CSS and ES modules, served as they are."""

from importlib.resources import files
from pathlib import Path

FOLDER = Path(__file__).parent
STATIC_FOLDER = FOLDER / "static"


def plotly_script() -> Path:
    """From the plotly package, since lab networks are often offline."""
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))
