"""What `push` prints. Units with the same story share their lines."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from edgecast.errors import UsageError
from edgecast.formats.site_plan import SitePlan
from edgecast.monitor.push import Outcome, Result
from edgecast.monitor.terminal import Line, Tone
from edgecast.pushed import READ_ACL, entries_of, name_of, parse_plan
from edgecast.text import counted, listed

_SITES_SHOWN, _CHANGES_SHOWN = 8, 20
_RESULTS: dict[Result, tuple[str, Tone]] = {
    "took": ("Took it", "ok"),
    "offline": ("Offline, and will get it later", "warning"),
    "not_accepting": ("Not accepting plans", "critical"),
    "no_answer": ("No answer", "critical"),
    "refused": ("Refused it", "critical"),
    "not_sent": ("The broker refused it", "critical"),
}
_UNANSWERED = (
    f"The plan stays retained. If `edgecast watch` does not show it soon, the ACL may lack `{READ_ACL}`."
)


def change_lines(
    plan: SitePlan, sites: Sequence[str], retained: Mapping[str, bytes], everything: bool
) -> Iterator[Line]:
    new = entries_of(plan)
    if new:
        yield Line(f"Plan {name_of(plan)} replaces the earlier push, and is added to each unit's own config.")
        yield Line("Where both name the same alias, group, route or alert, the pushed one counts.")
    else:
        yield Line("The plan is empty, so each unit goes back to its own config alone.")
    by_earlier, earlier = defaultdict(list), cache(_earlier)
    for site in sites:
        by_earlier[earlier(retained.get(site, b""))].append(site)
    for (label, old), group in sorted(by_earlier.items(), key=lambda item: -len(item[1])):
        changes = [Line(f"  - {line}", "critical") for line in sorted(old - new.keys())]
        changes += [Line(f"  + {line}", "ok") for line in new if line not in old]
        yield Line("")
        yield Line(f"{counted(len(group), 'unit')} with {label}: {_named(group, everything)}", "heading")
        shown = changes if everything else changes[:_CHANGES_SHOWN]
        yield from shown or [Line("  no change")]
        if hidden := len(changes) - len(shown):
            yield Line(f"  ... and {hidden:,} more: use --all")


def outcome_lines(outcomes: Mapping[str, Outcome], everything: bool) -> Iterator[Line]:
    for result, (heading, tone) in _RESULTS.items():
        by_detail = defaultdict(list)
        for site, outcome in outcomes.items():
            if outcome.result == result:
                by_detail[outcome.detail].append(site)
        if by_detail:
            yield Line("")
            yield Line(f"{heading}: {counted(sum(map(len, by_detail.values())), 'unit')}", tone)
        for detail, sites in sorted(by_detail.items()):
            yield Line(f"  {_named(sites, everything)}{detail and ': '}{detail}")
        if by_detail and result == "no_answer":
            yield Line(f"  {_UNANSWERED}")


def _earlier(payload: bytes) -> tuple[str, frozenset[str]]:
    try:
        plan = parse_plan(payload)
    except UsageError:
        return "an unreadable plan retained", frozenset()
    entries = frozenset(entries_of(plan))
    return f"plan {name_of(plan)} retained" if entries else "no pushed plan", entries


def _named(sites: Sequence[str], everything: bool) -> str:
    return listed(sites, len(sites) if everything else _SITES_SHOWN)
