"""`edgecast demo`"""

import signal
from contextlib import ExitStack, suppress

import click


@click.command()
@click.option("--url", metavar="URL", help="Use your own broker, such as mqtt://127.0.0.1:1883.")
@click.option(
    "--days",
    type=click.IntRange(0, 21),
    default=8,
    show_default=True,
    help="The most days to learn from before the demo starts.",
)
@click.option(
    "--pause",
    type=click.FloatRange(0, 60),
    metavar="SECONDS",
    help="The pause between intervals. Default: 0.15, or 5 with --fleet.",
)
@click.option(
    "--fleet", is_flag=True, help="Show three cabinets on the centre's page, until Ctrl-C (extra: centre)."
)
@click.option(
    "--listen", default="127.0.0.1:8080", show_default=True, metavar="HOST:PORT", help="The page's address."
)
def command(url: str | None, days: int, pause: float | None, fleet: bool, listen: str) -> None:
    """Play real counts through a broker and the daemon.

    It shows forecasts beside what then happened, ends by itself with a scorecard, and leaves nothing
    behind. Without --url it starts a broker on loopback (extra: demo).
    """
    from edgecast.formats.endpoint import Endpoint
    from edgecast.lab.demo.fleet import run_fleet_demo
    from edgecast.lab.demo.play import run_demo
    from edgecast.monitor.alerts import alert_text

    if fleet and url:
        raise click.UsageError(
            "--fleet uses a broker of its own, since a centre's session would stay on yours"
        )
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _leave)
    with ExitStack() as stack:
        if url is None:
            from edgecast.lab.demo.broker import embedded_broker

            url = stack.enter_context(embedded_broker())
        try:
            address = Endpoint(url).address
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--url") from None
        click.echo(f"Broker: {address}")
        if fleet:
            with suppress(click.Abort):  # which is how it is meant to end
                run_fleet_demo(url, listen, days, 5 if pause is None else pause, click.echo)
        else:
            run_demo(url, days, 0.15 if pause is None else pause, click.echo, alert_text)


def _leave(number: int, frame: object) -> None:
    # A second Ctrl-C must not cut the tidying short.
    signal.signal(number, signal.SIG_IGN)
    raise click.Abort
