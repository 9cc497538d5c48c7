"""The offers of the homes that a worker owns, including changes that are not yet committed."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from offermatch.catalogue.affected import KEYS_VERSION, link_key, offer_keys
from offermatch.matching.matcher import Matcher
from offermatch.records import Judgement, MatchDecision, Offer
from offermatch.state.events import Event, OfferSent, OfferWithdrawn
from offermatch.state.life import admit, settle, verdict_in_force, withdrawn
from offermatch.state.prices import at_first_price, is_lost_to_price, with_match_kept
from offermatch.state.store import Row, StateStore
from offermatch.state.stored import Facts, Ledger, OfferState, Verdict, Watch, pack
from offermatch.state.verdicts import judge
from offermatch.text.item import Item

_UNKNOWN = OfferState()


@dataclass
class Changes:
    """What one batch did. Whoever writes it to the store sets `saved`."""

    # One for each event. True: it took effect with no decision. False: it was stale.
    effects: list[MatchDecision | bool] = field(default_factory=list)
    states: dict[str, OfferState] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    saved: bool = False


class OfferBook:
    """Belongs to the matching thread. Dropping it discards whatever was not committed."""

    def __init__(self, store: StateStore, matcher: Matcher, ledgers: dict[int, Ledger]) -> None:
        self.store = store
        self.ledgers = ledgers
        self.latest = Changes(saved=True)
        self._matcher = matcher
        self._unsaved: deque[Changes] = deque()
        self._packed_ledgers: dict[int, bytes] = {}

    def advance(self, events: Sequence[Event]) -> Changes:
        """Apply the events in order, judging all their offers in one call to the matcher."""
        states = self._read([event.offer_id for event in events])
        admitted = _admit_all(states, events)
        cases = [case for _, case in filter(None, admitted) if case]
        judgements = iter(judge(self._matcher, cases))
        now = datetime.now(UTC)
        changes = Changes()
        homes = {}
        for event, step in zip(events, admitted, strict=True):
            if step is None:
                changes.effects.append(False)
                continue
            facts, case = step
            before = states.get(event.offer_id, _UNKNOWN)
            standing, watch, decision = before.standing, before.watch, None
            if case:
                offer, verdict = case
                judgement = next(judgements)
                if isinstance(event, OfferSent) and (kept := with_match_kept(judgement, before)):
                    as_kept = self._watch(_UNKNOWN.watch, offer, verdict, kept, before)
                    judgement = (
                        kept if is_lost_to_price(before, facts, kept, as_kept) else judgement
                    )
                standing, decision = settle(standing, facts, event, offer, judgement, now)
                reusable = watch if isinstance(event, OfferSent) else _UNKNOWN.watch
                watch = self._watch(reusable, offer, verdict, judgement, before)
            elif isinstance(event, OfferWithdrawn):
                standing, watch = withdrawn(standing), Watch()
            changes.effects.append(decision or True)
            state = OfferState(facts, standing, watch)
            states[event.offer_id] = changes.states[event.offer_id] = state
            homes[event.offer_id] = event.home
        changes.rows = [
            Row.of(offer_id, homes[offer_id], state, pack(state))
            for offer_id, state in changes.states.items()
        ]
        self._unsaved.append(changes)
        self.latest = changes
        return changes

    def changed_ledgers(self) -> dict[int, bytes]:
        """The ledgers that changed since the last call, packed. At first, all of them."""
        packed = {home: pack(ledger) for home, ledger in self.ledgers.items()}
        before, self._packed_ledgers = self._packed_ledgers, packed
        return {home: value for home, value in packed.items() if value != before.get(home)}

    def _read(self, offer_ids: list[str]) -> dict[str, OfferState]:
        while self._unsaved and self._unsaved[0].saved:
            self._unsaved.popleft()
        states = self.store.read(offer_ids) if offer_ids else {}
        wanted = set(offer_ids)
        for changes in self._unsaved:
            for offer_id in wanted.intersection(changes.states):
                states[offer_id] = changes.states[offer_id]
        return states

    def _watch(
        self,
        reusable: Watch,
        offer: Offer,
        verdict: Verdict | None,
        judgement: Judgement,
        before: OfferState,
    ) -> Watch:
        if offer.candidates is not None:
            return Watch()
        catalogue = self._matcher.catalogue
        fingerprint = judgement.offer_fingerprint
        same = reusable.offer_fingerprint == fingerprint and reusable.keys_version == KEYS_VERSION
        keys = reusable.keys if same else tuple(offer_keys(Item(offer), catalogue))
        # A rival counts too: its deletion can turn a REVIEW into a MATCH.
        linked = [candidate.product_id for candidate in judgement.candidates]
        linked += filter(None, (offer.current_product_id, verdict.product_id if verdict else None))
        if judgement.product_id is None:
            matched = None
        elif same and judgement.product_id == before.standing.product_id:
            matched = reusable.product_fingerprint
        else:
            product = catalogue.get(judgement.product_id)
            matched = product.fingerprint if product else None
        return Watch(fingerprint, KEYS_VERSION, keys, tuple(map(link_key, linked)), matched)


_Case = tuple[Offer, Verdict | None]


def _admit_all(
    states: dict[str, OfferState], events: Sequence[Event]
) -> list[tuple[Facts, _Case | None] | None]:
    """For each event that is not stale: the facts after it, and the offer to judge, if any."""
    known = {offer_id: state.facts for offer_id, state in states.items()}
    admitted: list[tuple[Facts, _Case | None] | None] = []
    for event in events:
        held = known.get(event.offer_id, _UNKNOWN.facts)
        if isinstance(event, OfferSent):
            event.offer = at_first_price(event.offer, held)
        facts = admit(held, event)
        if facts is None:
            admitted.append(None)
            continue
        known[event.offer_id] = facts
        offer = event.offer if isinstance(event, OfferSent) else facts.offer()
        admitted.append((facts, (offer, verdict_in_force(facts, offer)) if offer else None))
    return admitted
