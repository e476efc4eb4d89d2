"""The `serve` command: starting the app."""

import ipaddress
import signal
import socket
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dflash2.errors import UserError
from tracing.cli.shared import Given, with_options
from tracing.request.options import Options, resolve

if TYPE_CHECKING:
    import gradio


@with_options()
def serve(
    given: Given,
    traces: Annotated[
        list[Path] | None,
        Argument(
            metavar="TRACE",
            help="What to open first: traces, runs, or a server's log or metrics.",
        ),
    ] = None,
    host: Annotated[
        str,
        Option(
            metavar="ADDRESS",
            help="The address to listen on. Any but this machine's own needs --password.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        Option(
            metavar="N", min=1, max=65535, help="The port. Default: 7860, or the next free one."
        ),
    ] = None,
    password: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            envvar="DFLASH2_LENS_PASSWORD",
            help="Share the app: visitors sign in with this, and can run only the listed models.",
        ),
    ] = None,
    view_only: Annotated[
        bool, Option("--view-only", help="Only view traces. No model is loaded.")
    ] = False,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = False,
) -> None:
    """Start the app, to run prompts and view their traces in a browser."""
    from tracing.cli.console import read_set
    from tracing.counters.files import split_sources
    from tracing.engines.method_source import source_hash
    from tracing.features.servers.saved_counters import add_counters
    from tracing.runs import library

    if not _is_loopback(host) and not password:
        raise UserError(
            f"--host {host} opens the app to the network, so it needs a password. "
            "Add --password, or set DFLASH2_LENS_PASSWORD."
        )
    if port is not None:
        _check_free(host, port)
    options = _starting_options(given)
    if options.models.own_method:
        source_hash(options.models.own_method)  # refuses a missing or broken file, and runs none
    counter_files, trace_paths = split_sources([library.path_of(path) for path in traces or ()])
    if counter_files and password:
        raise UserError("An engine's counters are only for the app's owner. Drop --password.")
    counters = [add_counters(file) for file in counter_files]

    from tracing.ui.app import build_app
    from tracing.ui.site import VISITOR_TOKENS, Site
    from tracing.ui.stores import LibraryStore

    site = Site(
        options=options,
        given=tuple(trace_paths),
        counters=counters[0] if counters and not trace_paths else None,
        view_only=view_only,
        password=password,
        token_cap=given.get("max_new_tokens", VISITOR_TOKENS),
    )
    if trace_paths:  # read now, so that a mistake shows here and the page opens quickly
        read_set(LibraryStore(site).first_sources())
    _launch(build_app(site), host, port, browser)


def _starting_options(given: Given) -> Options:
    """The options that the form starts with: the given ones, over the app's own length limit."""
    from tracing.ui.site import DEFAULT_TOKENS

    limit = None if given.get("published_settings") else DEFAULT_TOKENS
    options = resolve({"max_new_tokens": limit} | given)
    return replace(options, chosen=resolve(given).chosen)  # the app's own limit is no choice


def _launch(app: "gradio.Blocks", host: str, port: int | None, browser: bool) -> None:
    """Serve the app until Ctrl-C."""
    from tracing.cli.console import say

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
    # The app handles Ctrl-C while it serves. After that, one more must not print a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    app.block_thread()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _check_free(host: str, port: int) -> None:
    """Refuse a port that cannot be listened on."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), port), family=family).close()
    except OSError as error:
        raise UserError(
            f"The app cannot listen on {host}:{port} ({error.strerror}). Choose another --port."
        ) from None
