"""JSON from results and figures, which hold NumPy values. NaN and infinity become null."""

from typing import Any

import orjson

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def json_bytes(value: Any, indent: bool = False) -> bytes:
    # orjson takes only contiguous numeric arrays itself.
    options = _OPTIONS | (orjson.OPT_INDENT_2 if indent else 0)
    return orjson.dumps(value, default=lambda array: array.tolist(), option=options)


def plain_json(value: Any) -> Any:
    return orjson.loads(json_bytes(value))
