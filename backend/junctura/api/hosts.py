"""The names that the server answers to.

Another site can point a name of its own at this server, and a browser then lets that site's
scripts talk to it. They cannot hide that name, and cannot do the same with a bare address.
"""

import ipaddress
import re
import socket
from functools import lru_cache

from junctura.services.settings import Settings

_HOST_AND_PORT = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?")


def allowed_hosts(settings: Settings) -> frozenset[str]:
    public = settings.public_url and settings.public_url.host
    names = ["localhost", socket.gethostname(), public or "", *settings.allowed_hosts.split(",")]
    return frozenset(_host_name(name.strip()) for name in names) - {""}


@lru_cache(maxsize=64)
def is_allowed_host(header: str, names: frozenset[str]) -> bool:
    try:
        ipaddress.ip_address(name := _host_name(header))
    except ValueError:
        return name in names
    return True


def _host_name(host_and_port: str) -> str:
    match = _HOST_AND_PORT.fullmatch(host_and_port.lower())
    return match[1] or match[2] if match else ""
