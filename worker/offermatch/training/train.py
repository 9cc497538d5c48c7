"""From labels to a calibrated bundle."""

import gc
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
import xxhash

from offermatch.errors import InputError
from offermatch.evaluation.trial import matcher_of, unlinked
from offermatch.matching.matcher import Matcher
from offermatch.models.bundle import Bundle, require_room_for_bundle
from offermatch.models.encoding.overlap import OverlapEncoder, OverlapSpec
from offermatch.models.manifest import MANIFEST
from offermatch.models.network import PairNetwork
from offermatch.models.ranker import Ranker
from offermatch.models.rollout import releases
from offermatch.records import Listing, Offer
from offermatch.settings import Settings
from offermatch.text.lexicon import built_in_lexicon
from offermatch.training.anchoring import anchored
from offermatch.training.batches import Schedule
from offermatch.training.calibrate import CARD_HEADING, calibrate
from offermatch.training.check_pairs import check_pairs
from offermatch.training.closing import Closing, close
from offermatch.training.export.bundle import require_bundle_name, write_bundle
from offermatch.training.labels import ABSENT_SHARE, Labels
from offermatch.training.loop import fit
from offermatch.training.mixture import mixture_of
from offermatch.training.plan import Plan, plan_for
from offermatch.training.ranker import adapted, contests_of
from offermatch.training.student import Student, student_from
from offermatch.training.worded import Worded

_PASSES = 8
_STEP_RANGE = (100, 20_000)
# More of a model's own answers bring variety, but are not worth more steps.
_MOST_OWN_COUNTED = 2_000


@dataclass(frozen=True)
class Recipe:
    """`start` is a bundle (None: the default), or a Hugging Face encoder's name or folder."""

    name: str
    start: str | None = None
    layers: int | None = None
    width: int | None = None
    vocabulary: int = 90_000
    steps: int | None = None
    learning_rate: float | None = None
    teacher: Path | None = None
    precision: float = 0.95
    absent: float = ABSENT_SHARE
    # Take every label as a fair sample of the traffic, however hard the cases look.
    representative: bool = False
    seed: int = 0
    credits: str = ""


class Trained(NamedTuple):
    bundle: Bundle
    # What the user should know of the labels, and the comparison with the starting bundle.
    closing: Closing


def train(
    recipe: Recipe,
    labels: Labels,
    valid: Labels,
    unlabelled: Sequence[Offer],
    out: Path,
    settings: Settings,
    on_step: Callable[[int, int, float], None],
) -> Trained:
    """Write a bundle to `out`. The same call resumes an interrupted one.

    Without `valid`, part of `labels` is held out to calibrate on.
    `on_step` gets the steps done, the steps in all and the last loss.
    """
    require_bundle_name(recipe.name)
    require_room_for_bundle(out)
    start = _starting_bundle(recipe)
    is_self_taught = bool(start and unlabelled and labels.offer_sets and not recipe.teacher)
    if not (labels.has_both_answers or recipe.teacher or is_self_taught):
        raise InputError(
            "training needs both matches and non-matches, or a bundle to adapt to unlabelled offers"
        )
    plan = plan_for(labels, valid, start, recipe.representative, settings)
    if start and unlabelled and labels.offer_sets:
        plan.add_own_labels(unlabelled, labels + valid, start, settings)
        plan.own = plan.own if is_self_taught else Labels()
    torch.manual_seed(recipe.seed)
    student, rate, origin = _student(recipe, start, chain(labels.listings(), unlabelled))
    taught = unlabelled if recipe.teacher else ()
    schedule = _schedule(recipe, plan, len(taught), rate)
    run = xxhash.xxh3_64_hexdigest(f"{recipe}{origin}{plan.lessons.digest()}{len(taught)}".encode())
    checkpoint = out.absolute().with_name(f".{out.absolute().name}-{run}.checkpoint")
    checkpoint.parent.mkdir(parents=True, exist_ok=True)

    with ExitStack() as stack:
        teacher = None
        if recipe.teacher:
            products = labels.offer_sets[0].products if labels.offer_sets else ()
            teacher = stack.enter_context(Matcher(products, settings, model=recipe.teacher))
        mixture = mixture_of(plan.lessons, taught, teacher)
        # The collector would otherwise walk all the training data again and again.
        gc.freeze()
        stack.callback(gc.unfreeze)
        use_gpu = settings.device != "cpu" and torch.cuda.is_available()
        fit(
            student.network.to("cuda" if use_gpu else "cpu"),
            OverlapEncoder(student.tokenizer, student.spec),
            mixture,
            schedule,
            checkpoint,
            lambda done, loss: on_step(done, schedule.steps, loss),
        )
    student.network.cpu()
    if start and not (plan.calibration or recipe.teacher):
        _meet_halfway(student.network, start.network())
    # `out` may be the starting bundle's own folder, which is read until the end.
    with TemporaryDirectory() as scratch:
        draft = write_bundle(
            Path(scratch),
            name=recipe.name,
            network=student.network,
            tokenizer=student.tokenizer,
            encoding=student.spec,
            # No screen: it would hide the unlikely matches that the network has just learnt.
            ranker=_ranker(start, plan, settings),
            calibration=start.calibration if start else None,
            sample_pairs=check_pairs(),
            card=_card(recipe, student, origin, schedule, plan, len(taught)),
        )
        draft = _calibrated(draft, start, plan, recipe, settings)
        closing = Closing([])
        if start:
            closing = close(draft, start, plan, recipe.precision, recipe.absent, settings)
        bundle = draft.with_calibration(draft.calibration, out, card=draft.card + closing.card())
    checkpoint.unlink(missing_ok=True)
    return Trained(bundle, replace(closing, lines=[*plan.notes, *closing.lines]))


def _ranker(start: Bundle | None, plan: Plan, settings: Settings) -> Ranker | None:
    """Adapt it on the start's scores, since the new network has learnt these labels by heart."""
    if not (start and start.manifest.ranker):
        return None
    sets = []
    for products, offers in plan.against_catalogue:
        if offers:
            with matcher_of(start, products, settings) as matcher:
                sets.append(contests_of(matcher, [(unlinked(o), truth) for o, truth in offers]))
    sets = [each for each in sets if len(each.features)]
    return adapted(start.manifest.ranker, sets) if sets else start.manifest.ranker


def _meet_halfway(network: PairNetwork, start: PairNetwork) -> None:
    """Average the weights, so that one-sided lessons do not drive out what the start knew."""
    with torch.no_grad():
        for new, old in zip(network.parameters(), start.parameters(), strict=True):
            new.lerp_(old, 0.5)


def _calibrated(
    draft: Bundle, start: Bundle | None, plan: Plan, recipe: Recipe, settings: Settings
) -> Bundle:
    if start and plan.can_anchor and not plan.calibration.offer_count:
        card = f"{draft.card}{CARD_HEADING}\nSet to be no bolder than `{start.name}` on decoys.\n"
        calibration = anchored(draft, start, plan.probes, settings)
        draft = draft.with_calibration(calibration, draft.path, card=card)
    if not plan.calibration:
        return draft
    return calibrate(draft, plan.calibration, recipe.precision, draft.path, settings, recipe.absent)


def _starting_bundle(recipe: Recipe) -> Bundle | None:
    """None means an encoder."""
    folder = Path(recipe.start) if recipe.start else None
    if folder and not ((folder / MANIFEST).exists() or releases.is_model_folder(folder)):
        return None
    if recipe.layers or recipe.width:
        raise InputError("--layers and --width need --from with a Hugging Face encoder")
    bundle = Bundle.open(folder)
    if not isinstance(bundle.manifest.encoding, OverlapSpec):
        raise InputError(
            f"{folder} was imported: give its checkpoint to --from, or it to --teacher"
        )
    return bundle


def _student(
    recipe: Recipe, bundle: Bundle | None, listings: Iterable[Listing]
) -> tuple[Student, float, str]:
    """Return where training starts, the learning rate that suits it, and its description."""
    if not bundle:
        from offermatch.training.pretrained import load_pretrained

        pretrained = load_pretrained(str(recipe.start), with_head=False)
        words = (word for listing in listings for word in Worded(listing).name_words)
        layers = recipe.layers or min(4, pretrained.network.shape.layers)
        student = student_from(pretrained, words, layers, recipe.width, recipe.vocabulary)
        is_narrowed = student.network.shape.width < pretrained.network.shape.width
        folder = Path(str(recipe.start))
        name = folder.resolve().name if folder.is_dir() else recipe.start
        return student, 1e-3 if is_narrowed else 1e-4, f"the encoder `{name}`"
    spec = bundle.manifest.encoding
    assert isinstance(spec, OverlapSpec)
    spec = spec.model_copy(update={"lexicon": built_in_lexicon()})
    student = Student(bundle.network(), bundle.tokenizer(), spec)
    return student, 2e-4, f"the bundle `{bundle.name}` ({bundle.digest}), whose card applies too"


def _schedule(recipe: Recipe, plan: Plan, taught: int, rate: float) -> Schedule:
    offers = plan.training.offer_count + taught + min(plan.own.offer_count, _MOST_OWN_COUNTED)
    pairs = plan.training.pair_count + 3 * offers
    fewest, most = _STEP_RANGE
    steps = recipe.steps or max(fewest, min(_PASSES * pairs // Schedule.pairs_per_step, most))
    return Schedule(steps, recipe.learning_rate or rate, seed=recipe.seed)


def _card(
    recipe: Recipe, student: Student, origin: str, schedule: Schedule, plan: Plan, extra: int
) -> str:
    shape, labels = student.network.shape, plan.training
    own = f", {len(plan.own):,} of its own decisions" if plan.own else ""
    teacher = f" and, through a teacher, {extra:,} unlabelled offers" if recipe.teacher else ""
    credits = recipe.credits.strip() or "None were given for the training data."
    return (
        f"# {recipe.name}\n\n"
        f"A BERT cross-encoder with overlap embeddings: {shape.layers} layers of width "
        f"{shape.width}, {shape.vocabulary:,} word pieces.\n"
        f"It started from {origin}.\n"
        f"It was trained for {schedule.steps:,} steps on {labels.pair_count:,} labelled pairs, "
        f"{labels.offer_count:,} labelled offers{own}{teacher},\n"
        "with made-up spellings and variants of their titles.\n\n"
        f"## Data, credits and licences\n\n{credits}\n"
    )
