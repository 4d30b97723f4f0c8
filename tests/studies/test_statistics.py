import numpy as np
import pytest
from scipy import stats

from losslab.evaluation.metrics import METRICS, Answers
from losslab.studies.statistics import Estimate, corrected, difference

STUDIES = 1000


def simulated(random, seeds=3, shift=0.0, quirks=0.0, luck=0.0, samples=400):
    """A setting's correctness for each seed. `quirks` are its own on each sample; `luck` is each seed's."""
    ease = np.linspace(-2, 6, samples) + shift + random.normal(0, quirks, samples)
    ease = ease + random.normal(0, luck, (seeds, 1)) + random.normal(0, 0.3, (seeds, samples))
    return dict(enumerate((ease > 0) * 1.0))


def assert_at_most_5_percent(p_values):
    assert np.sum(np.less(p_values, 0.05)) <= stats.binom.ppf(0.99, STUDIES, 0.05)  # within the studies' luck


@pytest.mark.parametrize("seeds", [3, 5, 10, 20, 30])
@pytest.mark.parametrize(("quirks", "luck"), [(1, 0), (0, 0.3), (0.3, 0.1), (0.5, 0.3)])
def test_equal_settings_are_called_different_in_at_most_5_percent_of_studies(seeds, quirks, luck):
    random = np.random.RandomState(0)
    pairs = ([simulated(random, seeds, 0, quirks, luck) for _ in "ab"] for _ in range(STUDIES))
    assert_at_most_5_percent([difference(a, b).p for a, b in pairs])


@pytest.mark.parametrize("metric", ["balanced_acc", "f1", "auc", "nll"])
def test_that_holds_with_eight_positives_too(metric):
    random, y = np.random.RandomState(0), (np.arange(200) < 8) * 1

    def shares(ease):
        odds = ease + random.normal(0, 0.7, 200) + random.normal(0, 0.2, (3, 200))
        answers = (Answers(-np.logaddexp(0, [z, -z]), (z > 0) * 1, y) for z in odds)
        return dict(enumerate(map(METRICS[metric].shares, answers)))

    eases = random.normal(2 * y - 1, 1, (STUDIES, 200))
    assert_at_most_5_percent([difference(shares(ease), shares(ease)).p for ease in eases])


def test_a_real_difference_is_found():
    random = np.random.RandomState(0)
    gap = difference(simulated(random, shift=0.6, samples=1000), simulated(random, samples=1000))
    assert gap.p < 0.01 and gap.mean - gap.margin < 0.6 / 8 < gap.mean + gap.margin


def test_with_one_kind_of_luck_it_is_the_paired_t_test():
    values, zeros = np.random.RandomState(0).uniform(-0.6, 1, 12), dict.fromkeys(range(12), np.zeros(12))
    expected = stats.ttest_1samp(values, 0)
    for gaps in ({seed: np.full(12, values[seed]) for seed in range(12)}, dict.fromkeys(range(12), values)):
        gap = difference(gaps, zeros)
        assert (gap.p, gap.mean + gap.margin) == pytest.approx(
            (expected.pvalue, expected.confidence_interval().high)
        )


def test_ties_and_single_seeds_claim_nothing():
    random = np.random.RandomState(0)
    a, b = simulated(random, shift=3), simulated(random)
    assert difference(a, a).p == difference({0: a[0]}, b).p == difference({}, b).p == 1


def test_holms_correction():
    assert corrected([0.01, 0.04, 0.03], 3) == pytest.approx([0.03, 0.06, 0.06])
    assert corrected([0.01, 0.2], 10) == pytest.approx([0.1, 1]) and corrected([], 0) == []


def test_an_interval_joins_students_with_the_samples():
    assert Estimate.of([1, 2, 3]).margin == pytest.approx(4.302653 / 3**0.5)
    assert Estimate.of([1, 2, 3], 2).margin == pytest.approx((4.302653**2 / 3 + 4) ** 0.5)
