"""Fit the weights in `beatenpath.behaviour.prior_weights` on the cities' development splits."""

from dataclasses import replace

import numpy as np

from beatenpath.behaviour.conditional_logit import PADDING_OFFSET, ChoiceSets, fit_conditional_logit
from beatenpath.behaviour.fitting import build_out_of_fold_examples
from beatenpath.behaviour.prior_weights import FIRST_VISIT_TERMS, REVISIT_TERMS
from beatenpath.behaviour.settings import DEFAULT_SETTINGS
from beatenpath.behaviour.training_examples import (
    FIRST_VISIT_OPTION_COUNT,
    REVISIT_OPTION_COUNT,
    concatenate_choices,
)
from beatenpath.behaviour.weighted_log import WeightedVisitLog
from beatenpath.evaluation.splits import Partition
from beatenpath.histories.visit_extraction import build_visit_log
from beatenpath.training.discovery import find_landmarks
from benchmarks.cities import read_city
from benchmarks.timing import parse_data_directory

CITIES = ("edinburgh", "glasgow", "melbourne", "osaka", "toronto", "rome", "pisa", "lyon")
# Upper bound on the total sample weight of one city's choices.
MAX_CITY_WEIGHT = 1000
PRIOR_PRECISION = 10.0


def pool_choices(parts: list[ChoiceSets], option_count: int) -> ChoiceSets:
    choices = concatenate_choices(parts)
    padding = ((0, 0), (0, option_count - choices.offsets.shape[1]))
    return replace(
        choices,
        terms=np.pad(choices.terms, (*padding, (0, 0))),
        offsets=np.pad(choices.offsets, padding, constant_values=PADDING_OFFSET),
        weight=choices.weight * min(1, MAX_CITY_WEIGHT / choices.weight.sum()),
    )


def main() -> None:
    data_directory, first_visits, revisits = parse_data_directory(__doc__), [], []
    for city in CITIES:
        records, places = read_city(data_directory / city)
        records = Partition.DEVELOPMENT.filter_records(records)
        landmarks = find_landmarks(records, places).landmarks
        weighted_log = WeightedVisitLog.from_log(build_visit_log(records, landmarks)[0])
        examples = build_out_of_fold_examples(landmarks, weighted_log, DEFAULT_SETTINGS)
        first_visits.append(pool_choices(examples.first_visits, FIRST_VISIT_OPTION_COUNT))
        revisits.append(pool_choices(examples.revisits, REVISIT_OPTION_COUNT))
    for terms, parts in ((FIRST_VISIT_TERMS, first_visits), (REVISIT_TERMS, revisits)):
        weights = fit_conditional_logit(
            concatenate_choices(parts), np.zeros(len(terms)), PRIOR_PRECISION
        )
        for (term, current), weight in zip(terms.items(), weights, strict=True):
            print(f"{term}: {weight:.2f}  (now {current})")
        print()


if __name__ == "__main__":
    main()
