from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from commands import call
from losslab.evaluation.calibration import fit_threshold
from losslab.evaluation.measures import measure, per_class
from losslab.evaluation.metrics import METRICS
from losslab.evaluation.model import answers_of
from losslab.runs.scores import Scored


def answers(z, y, link="softmax", positive=1):
    return answers_of(Scored(z.astype(np.float32), z.argmax(1), y, np.arange(len(y))), link, positive)


def drawn(means, samples=20_000, scale=3, seed=0, positive=1):
    """Unbalanced labels drawn from softmax(z), and overconfident scores."""
    random = np.random.RandomState(seed)
    z = random.normal(means, 1.5, (samples, len(means))).round(1)  # so that some scores tie
    return answers(scale * z, (z + random.gumbel(size=z.shape)).argmax(1), positive=positive)


def measured(**splits):
    return measure(splits, list("abcd"))


def test_metrics_equal_scikit_learns():
    test = drawn([1, 0, -1, 0])
    found, p, y, guesses = measured(test=test), np.exp(test.log_p).T, test.labels, test.predictions
    assert found["test/acc"] == sk.accuracy_score(y, guesses) and found["test/majority"] == np.mean(y == 0)
    assert found["test/balanced_acc"] == pytest.approx(sk.balanced_accuracy_score(y, guesses))
    assert found["test/f1"] == pytest.approx(sk.f1_score(y, guesses, average="macro"))
    assert found["test/auc"] == pytest.approx(sk.roc_auc_score(y, p, multi_class="ovr"))
    assert found["test/nll"] == pytest.approx(sk.log_loss(y, p))
    assert found["test/brier"] == pytest.approx(((p - np.eye(4)[y]) ** 2).sum(1).mean())
    bins = np.minimum((15 * p.max(1)).astype(int), 14)
    assert found["test/ece"] == pytest.approx(
        np.abs(np.bincount(bins, p.max(1) - (guesses == y))).sum() / len(y)
    )
    precision, recall, _, count = sk.precision_recall_fscore_support(y, guesses, average=None)
    np.testing.assert_allclose(per_class(test), [precision, recall, count])
    assert [found[f"test/recall/{name}"] for name in "abcd"] == pytest.approx(recall)


def test_two_classes_have_the_f1_of_the_rarer():
    test = drawn([-3, 0], positive=0)
    assert METRICS["f1"](test) == pytest.approx(sk.f1_score(test.labels, test.predictions, pos_label=0))
    assert METRICS["auc"](test) == pytest.approx(sk.roc_auc_score(test.labels, test.log_p[1] - test.log_p[0]))


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("means", [[2, 0], [1, 0, -1]])
def test_the_shares_spread_as_the_metric_does_between_samples(name, means):
    shares = np.array([METRICS[name].shares(drawn(means, 400, seed=seed)) for seed in range(300)])
    assert shares.std(1).mean() / 400**0.5 == pytest.approx(shares.mean(1).std(), rel=0.15)


@pytest.mark.parametrize(("samples", "regret"), [(300, 0.025), (20_000, 0.005)])
@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("metric", ["balanced_acc", "f1"])
def test_the_threshold_is_nearly_the_best_for_new_samples(metric, positive, samples, regret):
    means = [-4, 0] if positive == 0 else [0, -4]
    test = drawn(means, 50_000, seed=99, positive=positive)

    def merit(threshold):
        return METRICS[metric](replace(test, predictions=(test.log_p[1] - test.log_p[0] >= threshold) * 1))

    fitted = [fit_threshold(drawn(means, samples, seed=seed, positive=positive), metric) for seed in range(8)]
    assert np.mean(list(map(merit, fitted))) > max(map(merit, range(-15, 15))) - regret


def test_separate_classes_are_cut_in_the_middle_and_accuracy_has_no_threshold():
    val = answers(np.array([[0, -9], [0, -8], [0, -7], [0, -3]]), np.array([0, 0, 0, 1]))
    assert (fit_threshold(val, "f1"), fit_threshold(val, "acc")) == (pytest.approx(-5), None)


def test_the_temperature_is_fitted_on_validation_data():
    val = drawn([1, 0, -1, 0])
    found = measured(val=val, test=val)
    assert found["val/temperature"] == pytest.approx(3, rel=0.03)
    assert found["test/ece_scaled"] < 0.02 < 0.15 < found["test/ece"]
    assert (
        measured(val=val, test=drawn([1, 0, -1, 0], scale=1))["val/temperature"] == found["val/temperature"]
    )


@pytest.mark.parametrize("margin", [1, 4, 12])
def test_validation_without_a_mistake_does_not_wreck_the_scaled_nll(margin):
    y = np.arange(30) % 3
    found = measured(
        val=answers(margin * np.eye(3)[y], y), test=answers(margin * np.eye(3)[y], np.r_[1, y[1:]])
    )
    assert found["test/nll_scaled"] < found["test/nll"] + 0.05


def test_sigmoid_outputs_are_normalised_into_probabilities():
    found = measured(test=answers(special.logit([[0.8, 0.4, 0.4]]), np.array([0]), "sigmoid"))
    assert found["test/nll"] == pytest.approx(np.log(2))


@pytest.mark.parametrize("correct", [0, 27, 30])
def test_thirty_rows_have_a_wide_exact_interval(correct):
    found = measured(test=answers(np.eye(2)[(np.arange(30) >= correct) * 1], np.zeros(30, int)))
    assert (found["test/acc_low"], found["test/acc_high"]) == pytest.approx(
        tuple(stats.binomtest(correct, 30).proportion_ci())
    )


def test_three_positives_without_a_mistake_prove_little():
    y = (np.arange(100) < 3) * 1
    assert measured(test=answers(np.eye(2)[y], y))["test/balanced_acc_low"] < 0.65


def test_eval_reproduces_the_test_metrics(mnist_run, capsys):
    capsys.readouterr()
    assert call("eval", f"run={mnist_run.folder}") == 0
    out, metrics = capsys.readouterr().out, mnist_run.metrics
    assert (
        f"test/acc {metrics['test/acc']:.2%}" in out
        and f"nll {metrics['test/nll']:.4f}" in out
        and "precision" in out
    )
