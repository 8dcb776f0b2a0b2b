"""Prints the server's OpenAPI schema, from which the page's types are generated."""

import json
from unittest.mock import Mock

from junctura.api.app import make_app

if __name__ == "__main__":
    # Describing the routes needs no database.
    print(json.dumps(make_app(Mock()).openapi()))
