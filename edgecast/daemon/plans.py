"""Which site plan is in force: the config's own, with the last good push added to it."""

import time
from collections.abc import Callable
from math import inf

from msgspec.structs import replace

from edgecast.config import Config
from edgecast.errors import UsageError
from edgecast.formats.site_plan import SitePlan
from edgecast.formats.status import PlanStatus, RefusedPlan
from edgecast.formats.topics import Topics
from edgecast.problems import Problems, log
from edgecast.pushed import (
    PLAN_FILE,
    READ_ACL,
    combined,
    digest,
    entries_of,
    name_of,
    parse_plan,
    stored_plan,
    with_stored,
)
from edgecast.store.folder import replacing
from edgecast.text import listed, printable

SAVE_AGAIN_AFTER = 60  # seconds
_LONGEST_REASON = 250


class PlanKeeper:
    """`config` has the plan in force, and `status` describes it."""

    def __init__(self, config: Config, problems: Problems) -> None:
        # Unlike the plan keys, these hold until a restart.
        self._accepts, self._folder = config.accept_plans, config.state_path
        self.topic = Topics(config.site).plan
        self.filters = [self.topic] if self._accepts else []
        self._problems = problems
        self._pushed: SitePlan | None = None  # None while the stored one is not in force
        self._arrived: list[bytes] = []
        self._refused: bytes | None = None
        self._retry_at = inf
        self.status = PlanStatus("", "config", self._accepts)
        self.use_config(config)

    def use_config(self, config: Config) -> None:
        """Raises UsageError, and changes nothing, if it clashes with a push that is in force."""
        if self._pushed is not None:
            self._use(config, self._pushed, with_stored(config, self._pushed))
        else:
            try:
                plan = stored_plan(self._folder) if self._accepts else SitePlan()
                self._use(config, plan, with_stored(config, plan))
            except UsageError as error:
                self._problems.report("plan_unused", f"only the config's own plan is in force, as {error}")
                self._use(config, None, config)
        self._retry_at = 0  # what was refused may fit now

    def on_subscribed(self, refused: list[str]) -> None:
        if self._accepts and self.topic in refused:
            text = f"the broker refuses the subscription to {self.topic}; its ACL needs `{READ_ACL}`"
            self._problems.report("plan_subscription", text)
        else:
            self._problems.clear("plan_subscription")

    def receive(self, payload: bytes) -> None:
        if self._accepts:
            self._arrived.append(payload)

    def take(self, before_change: Callable[[], None]) -> bool:
        """Take or refuse what has arrived, and say whether `config` has changed."""
        arrived, self._arrived, before = self._arrived, [], self.config
        if not arrived and self._refused and time.monotonic() >= self._retry_at:
            arrived = [self._refused]
        for payload in arrived:
            self._retry_at = inf
            # An empty one only clears the broker's copy. A unit that was away would never hear of that.
            refusal = self._try(payload, before_change) if payload else None
            self._refused, self.status = payload if refusal else None, replace(self.status, refused=refusal)
            if refusal:
                self._problems.report("plan_refused", f"plan {refusal.name} was refused: {refusal.reason}")
            else:
                self._problems.clear("plan_refused")
        return self.config is not before

    def _try(self, payload: bytes, before_change: Callable[[], None]) -> RefusedPlan | None:
        name = digest(payload)
        try:
            plan = parse_plan(payload)
            name = name_of(plan)
            if self._pushed is not None and name == name_of(self._pushed):
                return None
            config = combined(self._own, plan)
            before_change()
            with replacing(self._folder / PLAN_FILE, durable=True) as file:
                file.write(payload)
        except UsageError as error:
            return RefusedPlan(name, printable(str(error), _LONGEST_REASON))
        except OSError as error:
            self._retry_at = time.monotonic() + SAVE_AGAIN_AFTER
            return RefusedPlan(name, f"it cannot be saved: {error.strerror or error}")
        self._use(self._own, plan, config)
        log.info("%s", f"took the pushed plan {name}" if self.status.pushed else "the push was withdrawn")
        return None

    def _use(self, own: Config, pushed: SitePlan | None, config: Config) -> None:
        self._own, self._pushed, self.config = own, pushed, config
        if pushed is not None:
            self._problems.clear("plan_unused")
        in_force = entries_of(config)
        replaced = [subject for line, subject in entries_of(own).items() if line not in in_force]
        name = name_of(pushed) if pushed is not None and entries_of(pushed) else None
        self.status = PlanStatus(
            name_of(config),
            "pushed" if name else "config",
            self._accepts,
            self.status.refused,
            pushed=name,
            replaces=listed(replaced, 3) or None,
        )
