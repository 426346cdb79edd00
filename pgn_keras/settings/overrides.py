"""How explicit settings bear on inherited ones: those of a preset, a run, or the defaults."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from data_pipeline.errors import UserError

# Counted in steps, and meant as shares of a run.
SCHEDULE = ("warmup_steps", "bert_warmup_steps", "coverage_from_step")

_AT_MOST = (
    ("min_dec_steps", "max_dec_steps"),
    ("max_target_steps", "max_dec_steps"),
    ("decode_enc_steps", "max_enc_steps"),
    ("n_best", "beam_size"),
    ("accumulation_steps", "batch_size"),
)
_TOKENS_PER_WORD = 1.3
_LONGEST_SUMMARY = 2_000


def concessions(
    inherited: Mapping[str, Any], explicit: Mapping[str, Any], scalable: Collection[str] = ()
) -> dict[str, Any]:
    """The new values of the `inherited` settings that have to give way to `explicit` ones.

    Those of `SCHEDULE` that are `scalable` follow the length of the run.
    """
    changes: dict[str, Any] = {}
    if explicit.get("optimizer", inherited["optimizer"]) != inherited["optimizer"]:
        changes["lr"] = None  # A rate means nothing to another optimizer.
    for lower, upper in _AT_MOST:
        changes |= _ordered(inherited, explicit, lower, upper)
    if words := explicit.get("max_words"):
        needed = min(math.ceil(_TOKENS_PER_WORD * words), _LONGEST_SUMMARY)
        if needed > changes.get("max_dec_steps", inherited["max_dec_steps"]):
            changes["max_dec_steps"] = needed
    changes |= _rescaled(inherited, explicit, scalable)
    if explicit.get("n_best", 1) > 1 or explicit.get("temperature"):
        changes |= searching(explicit, "--n_best or --temperature")
    if explicit.get("coverage") is False:
        changes["coverage_from_step"] = None
    return {name: value for name, value in changes.items() if name not in explicit}


def searching(explicit: Mapping[str, Any], cause: str) -> dict[str, Any]:
    """The style for what only the search can do."""
    if explicit.get("style") == "extractive":
        raise UserError(f"--style=extractive makes no search, which {cause} needs")
    return {"style": "abstractive"}


def _ordered(
    inherited: Mapping[str, Any], explicit: Mapping[str, Any], lower: str, upper: str
) -> dict[str, Any]:
    low, high = (explicit.get(name, inherited[name]) for name in (lower, upper))
    is_optional = lower in ("max_target_steps", "decode_enc_steps")
    if is_optional and lower not in explicit:
        # Whoever sets the upper limit means it for training and summarizing alike.
        return {lower: None} if upper in explicit and low is not None else {}
    if low is None or low <= high:
        return {}
    if lower in explicit and upper in explicit:
        raise UserError(f"--{lower}={low} exceeds --{upper}={high}; change one of them")
    if lower in explicit:
        # A search needs room between its two limits.
        room = max(inherited[upper] - inherited[lower], 0) if lower == "min_dec_steps" else 0
        return {upper: max(min(low + room, _LONGEST_SUMMARY), low)}
    if upper in explicit:
        return {lower: max(min(low * high // inherited[upper], high), lower != "min_dec_steps")}
    return {}


def _rescaled(
    inherited: Mapping[str, Any], explicit: Mapping[str, Any], scalable: Collection[str]
) -> dict[str, Any]:
    before = inherited["max_steps"]
    steps = explicit.get("max_steps", before)
    if "max_steps" not in explicit and scalable:
        for name in SCHEDULE:  # The run grows, so that what was asked for comes to pass.
            if (explicit.get(name) or 0) >= max(steps, 1):
                usual = inherited[name] if name == "coverage_from_step" else None
                steps = math.ceil(
                    explicit[name] * (before / usual if usual and usual < before else 2)
                )
    if steps == before or not before:
        return {}
    scaled = {name: inherited[name] * steps // before for name in scalable if inherited[name]}
    return scaled | {"max_steps": steps}
