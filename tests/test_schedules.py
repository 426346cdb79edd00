"""Inherited settings give way to explicit ones, and schedules follow the length of a run."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.errors import UserError
from flags.parsing import preset_names
from pgn_keras.models.interface import ParameterGroup
from pgn_keras.settings.overrides import SCHEDULE
from pgn_keras.training import schedule as schedules
from tests.test_flags import config_of


@given(st.sampled_from(preset_names()), st.integers(1, 10**6))
def test_a_presets_schedule_keeps_its_shape_at_any_length(preset, steps):
    whole, cut = (
        config_of(f"--preset={preset}"),
        config_of(f"--preset={preset}", f"--max_steps={steps}"),
    )
    for name in SCHEDULE:
        before, after = getattr(whole, name), getattr(cut, name)
        assert after == (before and math.floor(before * steps / whole.max_steps))
    assert (cut.coverage_from_step or 0) < steps


def test_explicit_parts_of_a_schedule_stay():
    config = config_of("--preset=cpu", "--max_steps=840", "--warmup_steps=100")
    assert (config.warmup_steps, config.coverage_from_step) == (100, 700)
    assert config_of("--preset=cpu", "--coverage_from_step=14000").max_steps == 16_800


@given(
    st.sampled_from(["", *preset_names()]), st.sampled_from(["min", "max"]), st.integers(1, 2000)
)
def test_one_explicit_limit_moves_the_other(preset, end, value):
    config = config_of(f"--preset={preset}", f"--{end}_dec_steps={value}")
    assert getattr(config, f"{end}_dec_steps") == value
    assert config.min_dec_steps <= config.max_dec_steps
    stored = config_of(f"--preset={preset}").updated({f"{end}_dec_steps": value})
    assert (stored.min_dec_steps, stored.max_dec_steps) == (
        config.min_dec_steps,
        config.max_dec_steps,
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["--min_dec_steps=40", "--max_dec_steps=30"],
        ["--decode_enc_steps=80", "--max_enc_steps=50", "--preset=cpu"],
        ["--accumulation_steps=9", "--batch_size=8"],
    ],
)
def test_two_explicit_limits_that_conflict_are_refused(flags):
    with pytest.raises(UserError, match=f"{flags[0]} exceeds {flags[1]}"):
        config_of(*flags)


def test_see2017_trains_on_100_tokens_and_decodes_to_120():
    config = config_of("--preset=see2017")
    assert (config.target_limit, config.max_dec_steps) == (100, 120)
    assert config_of("--preset=see2017", "--max_dec_steps=150").target_limit == 150


@pytest.mark.parametrize("seconds", [100, 300, 10**5])
def test_a_schedule_ends_with_the_time_if_that_comes_first(monkeypatch, seconds):
    config, clock, rates, coverage_at = config_of("--preset=cpu"), 0.0, [], None
    monkeypatch.setattr(schedules.time, "monotonic", lambda: clock)
    schedule, compiles = schedules.Schedule(config, SCHEDULE, 0, seconds), True
    while not schedule.is_out_of_time and schedule.step < config.max_steps:
        schedule.advance(coverage_at is not None)
        rates.append(schedule.rate(ParameterGroup([], 1.0, config.warmup_steps)))
        clock += (duration := 20 if compiles else 0.1)
        schedule.note_duration(duration, compiles, coverage_at is not None)
        if compiles := coverage_at is None and schedule.coverage_is_due:
            coverage_at = schedule.step
    assert coverage_at / schedule.step == pytest.approx(7000 / 8400, abs=0.01)
    assert rates.index(max(rates)) / schedule.step == pytest.approx(150 / 8400, abs=0.005)
    assert max(rates) > 0.95 and 0 < rates[-1] < 0.01
