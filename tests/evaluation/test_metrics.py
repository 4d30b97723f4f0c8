import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from commands import call
from losslab.evaluation.metrics import measure, per_class
from losslab.runs.scores import Scored


def scored(z, y):
    return Scored(z.astype(np.float32), z.argmax(1), y, np.arange(len(y)))


@pytest.fixture
def overconfident():
    """Unbalanced labels drawn from softmax(z), and scores of 3z."""
    random = np.random.RandomState(0)
    z = random.normal([1, 0, -1, 0], 1.5, (20_000, 4))
    return scored(3 * z, (z + random.gumbel(size=z.shape)).argmax(1))


def test_metrics_equal_scikit_learns(overconfident):
    found = measure({"test": overconfident}, "softmax")
    p, y = special.softmax(overconfident.scores.astype(float), 1), overconfident.labels
    assert found["test/acc"] == sk.accuracy_score(y, p.argmax(1))
    assert found["test/nll"] == pytest.approx(sk.log_loss(y, p))
    assert found["test/brier"] == pytest.approx(((p - np.eye(4)[y]) ** 2).sum(1).mean())
    bins = np.minimum((15 * p.max(1)).astype(int), 14)
    assert found["test/ece"] == pytest.approx(
        np.abs(np.bincount(bins, p.max(1) - overconfident.correct)).sum() / len(y), abs=1e-4
    )
    precision, recall, _, count = sk.precision_recall_fscore_support(y, p.argmax(1), average=None)
    np.testing.assert_allclose(per_class(overconfident, 4), [precision, recall, count])


def test_the_temperature_is_fitted_on_validation_data(overconfident):
    found = measure({"val": overconfident, "test": overconfident}, "softmax")
    assert found["val/temperature"] == pytest.approx(3, rel=0.03)
    assert found["test/ece_scaled"] < 0.02 < 0.15 < found["test/ece"]
    other = scored(overconfident.scores / 9, overconfident.labels)
    assert (
        measure({"val": overconfident, "test": other}, "softmax")["val/temperature"]
        == found["val/temperature"]
    )


def test_sigmoid_outputs_are_normalised_into_probabilities():
    found = measure({"test": scored(special.logit([[0.8, 0.4, 0.4]]), np.array([0]))}, "sigmoid")
    assert found["test/nll"] == pytest.approx(np.log(2))


@pytest.mark.parametrize("correct", [0, 27, 30])
def test_thirty_rows_have_a_wide_exact_interval(correct):
    found = measure({"test": scored(np.eye(2)[(np.arange(30) >= correct) * 1], np.zeros(30, int))}, "softmax")
    assert (found["test/acc_low"], found["test/acc_high"]) == pytest.approx(
        tuple(stats.binomtest(correct, 30).proportion_ci())
    )


def test_eval_reproduces_the_test_metrics(mnist_run, capsys):
    capsys.readouterr()
    assert call("eval", f"run={mnist_run.folder}") == 0
    out, metrics = capsys.readouterr().out, mnist_run.metrics
    assert (
        f"test/acc {metrics['test/acc']:.2%}" in out
        and f"nll {metrics['test/nll']:.4f}" in out
        and "precision" in out
    )
