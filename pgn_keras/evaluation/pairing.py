"""Matches a system's summaries with their references, or refuses to guess."""

from collections import Counter

from data_pipeline.errors import UserError
from pgn_keras.evaluation.summary_files import Summaries


def paired_positions(references: Summaries, system: Summaries) -> list[int]:
    """For each of `references.texts` in turn, the position of its summary in `system`."""
    if references.ids is not None and system.ids is not None and references.ids != system.ids:
        return _by_id(references, references.ids, system, system.ids)
    # Either side may be a folder that leaves out the records without a reference.
    if references.is_folder and system.is_folder:
        unmatched = references.texts.keys() ^ system.texts.keys()
    elif system.is_folder:
        unmatched = references.texts.keys() - system.texts.keys()
        unmatched |= {number for number in system.texts if number >= references.count}
    elif references.count == system.count:
        unmatched = set()
    else:
        raise UserError(
            f"{system.path} has {system.count:,} summaries, but {references.path} is for "
            f"{references.count:,} records"
            + ("; give the decoded corpus as --reference." if references.is_folder else ".")
        )
    if unmatched:
        number = min(unmatched)
        has, lacks = (references, system) if number in references.texts else (system, references)
        raise UserError(
            f"{has.path} has example {number:06d}, but {lacks.path} does not "
            f"({len(has.texts):,} examples against {len(lacks.texts):,})."
        )
    return list(references.texts)


def _by_id(
    references: Summaries, reference_ids: list[str], system: Summaries, system_ids: list[str]
) -> list[int]:
    for path, ids in [(references.path, reference_ids), (system.path, system_ids)]:
        [(commonest, times)] = Counter(ids).most_common(1)
        if times > 1:
            raise UserError(f"{path} repeats the id {commonest!r}, so it cannot be paired by id.")
    positions = {id_: position for position, id_ in enumerate(system_ids)}
    wanted = [reference_ids[position] for position in references.texts]
    if missing := [id_ for id_ in wanted if id_ not in positions]:
        raise UserError(f"{references.path} has the id {missing[0]!r}, but {system.path} does not.")
    if extra := positions.keys() - reference_ids:
        raise UserError(f"{system.path} has the id {min(extra)!r}, but {references.path} does not.")
    return [positions[id_] for id_ in wanted]
