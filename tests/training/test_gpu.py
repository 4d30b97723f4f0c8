import pytest
import torch

from commands import TINY, call, interrupted, result, same_weights

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.accelerator.is_available(), reason="no GPU")]
GPU = "trainer.accelerator=gpu"


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_the_central_command(train, precision):
    run = train("model=mlp", "loss=ce", GPU, f"trainer.precision={precision}")
    assert run.metrics["test/acc"] >= 0.98 and run.result.environment["device"] != "cpu"


def test_a_cohort_agrees_with_the_cpu(train):
    on_gpu, on_cpu = (
        train("-m", *TINY, "loss=mse,bce,ce,hinge", *device).folder.parent for device in ([GPU], [])
    )
    for loss in ("mse", "bce", "ce", "hinge"):
        same_weights(on_gpu / f"loss-{loss}", on_cpu / f"loss-{loss}", tolerance=1e-3)


def test_augmentation(train):
    assert train("experiment=fast99", GPU).metrics["test/acc"] >= 0.985


def test_a_cpu_run_resumes_on_the_gpu():
    interrupted(0, *TINY, "hydra.run.dir=run")
    assert call("train", "resume=run", GPU) == 0 and result("run")["environment"]["device"] != "cpu"
