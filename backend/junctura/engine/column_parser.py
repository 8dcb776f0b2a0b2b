"""The process that parses a file of columns for the server: JSON in, and Parquet out."""

import io
import json
import sys
from pathlib import Path

from junctura.core.errors import InputError
from junctura.core.sources import SourceFile
from junctura.engine.attaching import columns_from_file
from junctura.engine.readings.segments import load_rows

EXIT_REFUSED = 2
CAVEAT_KEY = "caveat"


def main() -> int:
    name, path, kind, segments = json.load(sys.stdin)
    try:
        rows = load_rows([Path(segment) for segment in segments])
        table, caveat = columns_from_file(SourceFile(name, Path(path)), kind, rows)
    except InputError as error:
        json.dump(str(error), sys.stdout)
        return EXIT_REFUSED
    parquet = io.BytesIO()
    table.write_parquet(parquet, metadata={CAVEAT_KEY: caveat})
    sys.stdout.buffer.write(parquet.getbuffer())
    return 0


if __name__ == "__main__":
    sys.exit(main())
