"""The web server, with workers kept alive beside it."""

import gc
import signal
import socket
import sys
from contextlib import nullcontext, suppress

from junctura.core.errors import InputError
from junctura.services.accounts import credentials
from junctura.services.logs import configure_logging
from junctura.services.site import Site
from junctura_worker.main import running_workers


def server_origin(site: Site, host: str, port: int) -> str:
    if site.settings.public_url:
        return str(site.settings.public_url).rstrip("/")
    host = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def sign_in_link(site: Site, origin: str) -> str:
    code = credentials.create_link_code(site, credentials.first_administrator(site))
    return f"{origin}/sign-in?code={code}"


def serve_site(site: Site, host: str, port: int, with_worker: bool) -> None:
    configure_logging()
    listener = _listen(host, port)
    names = f"{site.settings.allowed_hosts},{host}"
    site.settings = site.settings.model_copy(update={"allowed_hosts": names})
    # uvicorn raises the signal again when it has finished, and the worker must still be stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with (
        suppress(KeyboardInterrupt),
        running_workers(site.settings) if with_worker else nullcontext(),
    ):
        import uvicorn

        from junctura.api.app import make_app

        # No access log: it would hold the sign-in links.
        config = uvicorn.Config(
            make_app(site),
            access_log=False,
            log_config=None,
            log_level="warning",
            timeout_graceful_shutdown=2,
            forwarded_allow_ips=site.settings.trusted_proxies,
            ws="none",
        )
        origin = server_origin(site, host, listener.getsockname()[1])
        # A group's server keeps its output in logs, which should hold no way in.
        has_password = credentials.first_administrator(site).password_hash is not None
        link = f"{origin}/sign-in" if has_password else sign_in_link(site, origin)
        print(f"Junctura keeps its data in {site.settings.data_dir}. Ctrl-C stops it.")
        print(f"Sign in: {link}", flush=True)
        # A request takes the interpreter's lock dozens of times, and by default waits up to 5 ms
        # each time another thread is computing.
        sys.setswitchinterval(0.0005)
        # What has been imported lasts, so searching it for garbage would only stall requests.
        gc.freeze()
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from None
    # asyncio sets this only on sockets that it made; without it, small replies wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
