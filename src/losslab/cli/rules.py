"""The values that each key may take."""

import codecs
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Rule:
    wanted: str
    allows: Callable[[Any], object]
    options: tuple[str, ...] = ()

    def __or__(self, other: "Rule") -> "Rule":
        wanted = f"{self.wanted}, or {other.wanted}"
        return Rule(wanted, lambda v: self.allows(v) or other.allows(v), self.options + other.options)


def one_of(*options: str) -> Rule:
    return Rule(" or ".join(options), lambda v: str(v) in options, options)


def whole(low: int, high: float = math.inf) -> Rule:
    wanted = f"a whole number from {low}" + (f" to {high}" if high < math.inf else " up")
    return Rule(wanted, lambda v: type(v) is int and low <= v <= high)


def number(wanted: str, within: Callable[[float], bool]) -> Rule:
    return Rule(wanted, lambda v: type(v) in (int, float) and abs(v) < 1e38 and within(v))


def list_of(item: Rule, length: int | None = None) -> Rule:
    return Rule(
        f"a list{f' of {length}' if length else ''} in brackets, each item {item.wanted}",
        lambda v: isinstance(v, list) and all(map(item.allows, v)) and length in (None, len(v)),
    )


def _is_encoding(name: object) -> bool:
    try:
        return bool(codecs.lookup(str(name)).incrementaldecoder) and isinstance("".encode(str(name)), bytes)
    except LookupError:
        return False


NULL = Rule("null", lambda v: v is None)
FLAG = Rule("true or false", lambda v: isinstance(v, bool))
TEXT = Rule("text", lambda v: isinstance(v, str) and v)
NAME = Rule("a column's name or index", lambda v: type(v) in (str, int))
POSITIVE = number("a number above 0", lambda v: v > 0)
NON_NEGATIVE = number("a number from 0 up", lambda v: v >= 0)
SHARE = number("a number from 0 to below 1", lambda v: 0 <= v < 1)
UNIT = number("a number from 0 to 1", lambda v: 0 <= v <= 1)
BATCHES = whole(1) | number("a share up to 1.0", lambda v: 0 < v <= 1)
SEED = whole(0, 2**32 - 1)
AUTO = one_of("auto")
METRICS = ("acc", "balanced_acc", "f1", "auc", "nll", "brier")
WEIGHTS = Rule(
    "a weight from 0 up for each class, as [1,20] or {ok:1,fraud:20}",
    lambda v: list_of(NON_NEGATIVE).allows(w := list(v.values()) if isinstance(v, dict) else v) and any(w),
)

RULES = {
    "seed": SEED,
    "figures": FLAG,
    "metric": one_of("auto", *METRICS),
    "model.hidden": list_of(whole(1, 16384)),
    "model.activation": one_of("relu", "leaky_relu", "gelu", "silu", "tanh", "sigmoid"),
    "model.dropout": SHARE,
    "model.batch_norm": FLAG,
    "model.bias": FLAG,
    "model.init": one_of("default", "zeros", "kaiming", "xavier"),
    "model.link": one_of("auto", "sigmoid", "softmax", "identity"),
    "loss.label_smoothing": SHARE,
    "loss.class_weight": NULL | one_of("balanced") | WEIGHTS,
    "penalty.l1": NON_NEGATIVE,
    "penalty.l2": NON_NEGATIVE | AUTO,
    "optimizer.lr": POSITIVE | AUTO,
    "optimizer.weight_decay": NON_NEGATIVE,
    "optimizer.betas": list_of(SHARE, 2),
    "optimizer.eps": POSITIVE,
    "optimizer.amsgrad": FLAG,
    "optimizer.momentum": SHARE,
    "optimizer.dampening": SHARE,
    "optimizer.nesterov": FLAG,
    "scheduler.warmup": UNIT,
    "data.batch_size": whole(1) | one_of("auto", "full"),
    "data.drop_last": FLAG,
    "data.val_size": whole(0) | SHARE,
    "data.test_size": whole(0) | SHARE,
    "data.train_size": whole(2) | number("a share between 0 and 1", lambda v: 0 < v < 1) | NULL,
    "data.split_seed": SEED,
    "data.label_noise": UNIT,
    "data.name": one_of("mnist", "fashion_mnist", "kmnist", "cifar10", "xor", "rings", "three_modes"),
    "data.root": TEXT | NULL,
    "data.mirror": Rule("an http or https URL", lambda v: re.match("https?://", str(v))) | NULL,
    "data.normalize": FLAG,
    "data.deskew": FLAG,
    "data.path": Rule("the path of your data", TEXT.allows),
    "data.label": NAME | NULL,
    "data.group": NAME | NULL,
    "data.drop": list_of(NAME),
    "data.categorical": list_of(NAME),
    "data.header": FLAG | one_of("auto"),
    "data.encoding": Rule("an encoding, such as utf-8, utf-16, cp1252 or cp949", _is_encoding),
    "data.decimal": one_of("auto", "point", "comma"),
    "data.size": whole(2, 512),
    "data.color": one_of("rgb", "gray"),
    "data.digits": FLAG,
    "data.columns": list_of(TEXT),
    "data.x": list_of(list_of(number("a number", math.isfinite))),
    "data.y": list_of(whole(0)),
    "data.samples": whole(10, 1_000_000),
    "data.noise": NON_NEGATIVE,
    "trainer.accelerator": one_of("auto", "gpu", "cuda", "mps", "cpu"),
    "trainer.devices": whole(1)
    | one_of("auto", "-1")
    | Rule("a list of GPUs", lambda v: v and list_of(whole(0)).allows(v)),
    "trainer.strategy": one_of("auto", "ddp", "ddp_spawn"),
    "trainer.precision": one_of(
        "auto", "32-true", "64-true", "bf16-mixed", "16-mixed", "bf16-true", "32", "64", "bf16", "16"
    ),
    "trainer.max_epochs": whole(1) | one_of("-1") | NULL,
    "trainer.min_epochs": whole(0) | NULL,
    "trainer.max_steps": whole(1) | one_of("-1"),
    "trainer.min_steps": whole(0) | NULL,
    "trainer.max_time": Rule("DD:HH:MM:SS", lambda v: re.fullmatch(r"\d+(:\d+){3}", str(v))) | NULL,
    "trainer.limit_train_batches": BATCHES | NULL,
    "trainer.limit_val_batches": whole(0) | UNIT | NULL,
    "trainer.val_check_interval": BATCHES | NULL,
    "trainer.check_val_every_n_epoch": whole(1),
    "trainer.num_sanity_val_steps": whole(-1),
    "trainer.fast_dev_run": FLAG | whole(0),
    "trainer.accumulate_grad_batches": whole(1),
    "trainer.gradient_clip_val": NON_NEGATIVE | NULL,
    "trainer.gradient_clip_algorithm": one_of("norm", "value") | NULL,
    "trainer.log_every_n_steps": whole(1),
    "trainer.enable_progress_bar": FLAG,
    "trainer.deterministic": FLAG | one_of("warn") | NULL,
    "trainer.benchmark": FLAG | NULL,
    "trainer.detect_anomaly": FLAG,
    "early_stopping.patience": whole(1) | NULL,
    "early_stopping.monitor": one_of("auto", "val/loss", *(f"val/{name}" for name in METRICS)),
    "augment.shift": NON_NEGATIVE,
    "augment.rotate": NON_NEGATIVE,
    "augment.scale": SHARE,
    "augment.shear": NON_NEGATIVE,
    "augment.elastic": NON_NEGATIVE,
    "augment.smoothness": number("a number from 0.5 up", lambda v: v >= 0.5),
    "augment.fade": UNIT,
    "compare.tune": list_of(TEXT),
    "compare.within": list_of(TEXT),
    "hydra.launcher.workers": whole(1) | one_of("auto"),
    "hydra.launcher.cohort_size": whole(1),
    "hydra.launcher.cohort_megabytes": whole(1),
}
