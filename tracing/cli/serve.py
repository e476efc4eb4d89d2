import ipaddress
import socket
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dflash2.errors import UserError
from tracing.cli.shared import Given, with_options
from tracing.request.options import resolve


@with_options()
def serve(
    given: Given,
    traces: Annotated[
        list[Path] | None,
        Argument(metavar="[TRACE]...", help="Traces, a run, a folder of runs, or counters."),
    ] = None,
    host: Annotated[str, Option(help="Any address but loopback needs a password.")] = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: 7860, or the next free.")
    ] = None,
    password: Annotated[
        str | None, Option(envvar="DFLASH2_LENS_PASSWORD", help="Shares the app with visitors.")
    ] = None,
    view_only: Annotated[bool, Option("--view-only", help="Load no model and no torch.")] = False,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = False,
) -> None:
    """Start the app."""
    from tracing.cli.console import read_set, say
    from tracing.counters.files import split_sources
    from tracing.features.servers.saved_counters import add_counters
    from tracing.runs import library

    if not _is_loopback(host) and not password:
        raise UserError(
            f"--host {host} opens the app to the network, so it needs a password. "
            "Add --password, or set DFLASH2_LENS_PASSWORD."
        )
    if port is not None:
        _check_free(host, port)
    options = resolve({"max_new_tokens": None if given.get("published_settings") else 128} | given)
    options = replace(options, chosen=resolve(given).chosen)  # the app's own limit is no choice
    files, others = split_sources([library.path_of(one) for one in traces or ()])
    if files and password:
        raise UserError("An engine's counters are only for the app's owner. Drop --password.")
    places, counters = tuple(others), list(map(add_counters, files))

    from tracing.ui.app import build_app
    from tracing.ui.site import Site
    from tracing.ui.stores import LibraryStore

    cap = given.get("max_new_tokens", 256)
    site = Site(
        options=options,
        given=places,
        counters=counters[0] if counters and not places else None,
        view_only=view_only,
        password=password,
        token_cap=cap,
    )
    if places:  # read now, so that a mistake shows here and the page opens quickly
        read_set(LibraryStore(site).first_sources())
    app = build_app(site)
    try:
        app.launch(
            server_name=host,
            server_port=port,
            inbrowser=browser,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise UserError(f"The app cannot listen on {host}. Check --host and --port.") from error
    say(f"DFlash2 Lens is running on http://{host}:{app.server_port}. Ctrl-C ends it.")
    app.block_thread()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _check_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), port), family=family).close()
    except OSError as error:
        raise UserError(
            f"The app cannot listen on {host}:{port} ({error.strerror}). Choose another --port."
        ) from None
