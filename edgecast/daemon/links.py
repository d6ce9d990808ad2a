"""The unit's links, and what each asks of its broker."""

import msgspec

from edgecast.config import Config
from edgecast.daemon.unit import Unit
from edgecast.errors import UsageError
from edgecast.formats.status import Status
from edgecast.mqtt.access import access_of
from edgecast.mqtt.link import Link, Poller, Session
from edgecast.mqtt.strictness import strictness_warning
from edgecast.sources import optional_of, subscriptions_of


def check_access(config: Config) -> None:
    for name, endpoint in (("broker", config.broker), ("centre", config.centre)):
        try:
            _ = endpoint and access_of(endpoint)
        except UsageError as error:
            raise UsageError(f"{name}.{error}") from None


def make_links(unit: Unit, plan_filters: list[str], poller: Poller) -> dict[str, Link]:
    config, topics = unit.config, unit.topics
    filters = subscriptions_of(unit.sources.mappings, topics.readings)
    optional = optional_of(unit.sources.mappings, topics.readings)
    filters += [] if config.centre else plan_filters
    before = unit.store.state().get("filters", b"").decode(errors="replace").split("\0")
    will = topics.status, msgspec.json.encode(Status(1, config.site, "lost"))
    session = Session(
        config.broker.client_id or f"edgecast-{config.site}",
        filters,
        persistent=True,
        will=None if config.centre else will,
        obsolete_filters=[topic for topic in before if topic and topic not in filters],
        optional=optional + plan_filters,
    )
    links = {"broker": Link(config.broker, session, poller)}
    if config.centre:
        client_id = config.centre.client_id or f"edgecast_up-{config.site}"
        session = Session(client_id, plan_filters, will=will, optional=plan_filters)
        links["centre"] = Link(config.centre, session, poller)
    for name, link in links.items():
        if warning := strictness_warning(name, link.endpoint):
            unit.problems.report("certificate", warning)
    return links
