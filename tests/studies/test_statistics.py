from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from losslab.studies.statistics import Difference, Estimate, corrected, difference


def simulated(random, shift=0.0, quirks=0.0, luck=0.0, samples=1000):
    """A setting's correctness for three seeds. `quirks` are its own on each sample; `luck` is each seed's."""
    ease = np.linspace(-2, 6, samples) + shift + random.normal(0, quirks, samples)
    return {seed: ease + random.normal(0, luck) + random.normal(0, 0.3, samples) > 0 for seed in range(3)}


@pytest.mark.parametrize("noise", [{}, {"quirks": 1.0}, {"luck": 0.3}, {"quirks": 0.3, "luck": 0.05}])
def test_equal_settings_are_called_better_in_at_most_5_percent_of_studies(noise):
    random, false = np.random.RandomState(0), 0
    for _ in range(600):
        pairs = combinations([simulated(random, **noise) for _ in range(3)], 2)
        false += min(corrected([difference(a, b) for a, b in pairs])) < 0.05
    assert false <= stats.binom.ppf(0.95, 600, 0.05)  # 5%, within the luck of 600 studies


def test_a_real_difference_is_found_with_scipys_paired_tests():
    random = np.random.RandomState(0)
    a, b = simulated(random, shift=0.6), simulated(random)
    gap, first, second = difference(a, b), *(np.array(list(setting.values())) for setting in (a, b))
    assert gap.p_seeds == pytest.approx(stats.ttest_rel(first.mean(1), second.mean(1)).pvalue)
    assert gap.p_samples == pytest.approx(stats.ttest_rel(first.mean(0), second.mean(0)).pvalue)
    assert corrected([gap])[0] < 0.05 and gap.mean - gap.margin < 0.6 / 8 < gap.mean + gap.margin


def test_ties_and_single_seeds_claim_nothing():
    random = np.random.RandomState(0)
    a, b = simulated(random, shift=3), simulated(random)
    assert corrected([difference(a, a)]) == corrected([difference({0: a[0]}, b)]) == [1]


def test_holms_correction_takes_the_larger_p_of_each_pair():
    gaps = [Difference(0, 0, 3, *p) for p in [(0.01, 0.001), (0.002, 0.04), (0.03, 0.03)]]
    assert corrected(gaps) == pytest.approx([0.03, 0.06, 0.06])


def test_an_interval_is_students():
    assert Estimate.of([1, 2, 3]).margin == pytest.approx(4.302653 / 3**0.5)
