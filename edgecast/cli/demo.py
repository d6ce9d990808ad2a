"""`edgecast demo`"""

import signal
from contextlib import ExitStack

import click


@click.command()
@click.option("--url", metavar="URL", help="Use your own broker, such as mqtt://127.0.0.1:1883.")
@click.option(
    "--days",
    type=click.IntRange(0, 21),
    default=8,
    show_default=True,
    help="Days to learn from first, at most.",
)
@click.option(
    "--pause",
    type=click.FloatRange(0, 60),
    default=0.15,
    show_default=True,
    metavar="SECONDS",
    help="Between the intervals shown.",
)
def command(url: str | None, days: int, pause: float) -> None:
    """Play real counts through a broker and the daemon.

    It shows forecasts beside what then happened, ends by itself with a scorecard, and leaves nothing
    behind. Without --url it starts a broker on loopback (extra: demo).
    """
    from edgecast.formats.endpoint import Endpoint
    from edgecast.lab.demo.play import run_demo
    from edgecast.monitor.alerts import alert_text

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
        run_demo(url, days, pause, click.echo, alert_text)


def _leave(number: int, frame: object) -> None:
    # A second Ctrl-C must not cut the tidying short.
    signal.signal(number, signal.SIG_IGN)
    raise click.Abort
