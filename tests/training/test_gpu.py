import pytest
import torch
from lightning import Trainer

from commands import TINY, call, interrupted, result, same_weights
from losslab import MLPClassifier, MNISTDataModule

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.accelerator.is_available(), reason="no GPU")]
GPU = "trainer.accelerator=gpu"
ENGINES = ["lightning", "cohort"]


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed", "auto"])
def test_the_central_command(train, precision):
    run = train("model=mlp", "loss=ce", GPU, f"trainer.precision={precision}")
    assert run.metrics["test/acc"] >= 0.98 and run.result.environment["device"] != "cpu"
    assert all(0 < record["train/grad_norm"] < 10 for record in run.history)


def test_a_cohort_agrees_with_the_cpu(train):
    on_gpu, on_cpu = (
        train("-m", *TINY, "loss=mse,bce,ce,hinge", *device).folder.parent for device in ([GPU], [])
    )
    for loss in ("mse", "bce", "ce", "hinge"):
        same_weights(on_gpu / f"loss-{loss}", on_cpu / f"loss-{loss}", tolerance=1e-3)


@pytest.mark.parametrize("engine", ENGINES)
def test_augmentation(train, engine):
    assert train("experiment=fast99", GPU, f"engine={engine}").metrics["test/acc"] >= 0.985


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("first", "second"), [("cpu", "gpu"), ("gpu", "cpu"), ("gpu", "gpu")])
def test_a_run_resumes_on_either_device(train, engine, first, second):
    arguments = (*TINY, f"engine={engine}", f"model.dropout={0.2 * (first == second)}")
    interrupted(0, *arguments, f"trainer.accelerator={first}", "hydra.run.dir=run")
    assert call("train", "resume=run", f"trainer.accelerator={second}") == 0
    assert (result("run")["environment"]["device"] == "cpu") == (second == "cpu")
    same_weights("run", train(*arguments, GPU).folder, tolerance=1e-4)


def test_the_callers_generator_on_the_gpu_is_left_alone(train):
    generator = torch.get_device_module()
    before = generator.get_rng_state()
    train(*TINY, GPU, "model.dropout=0.2")
    assert before.equal(generator.get_rng_state())


def test_the_modules_in_a_stock_trainer():
    model, data, trainer = (
        MLPClassifier(),
        MNISTDataModule(),
        Trainer(accelerator="gpu", devices=1, max_epochs=2),
    )
    trainer.fit(model, data)
    assert trainer.test(model, data)[0]["test/acc"] > 0.96
