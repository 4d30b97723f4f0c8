"""Each key's type, range and meaning. The files in conf/ hold the defaults, and `--help` joins the two."""

import math
import re
from dataclasses import dataclass

from losslab.config.rules import (
    ANY,
    AUTO,
    BATCHES,
    FLAG,
    METRICS,
    NAME,
    NON_NEGATIVE,
    NULL,
    POSITIVE,
    SEED,
    SHARE,
    TEXT,
    UNIT,
    WEIGHTS,
    Rule,
    is_encoding,
    list_of,
    number,
    one_of,
    whole,
)


@dataclass(frozen=True)
class Key:
    """What a key may be set to, and what it does."""

    rule: Rule
    meaning: str


KEYS = {
    "seed": Key(SEED, "decides initial weights, batch order, dropout and warps; never the split"),
    "engine": Key(
        one_of("auto", "lightning", "cohort"),
        "auto is lightning for a single run, and cohort for the sweep jobs that it can serve",
    ),
    "metric": Key(
        one_of("auto", *METRICS),
        "what checkpoints, tuning and the verdict go by; auto is acc, or balanced_acc for unequal classes",
    ),
    "figures": Key(FLAG, "a single run draws its figures, and a sweep those of the runs that it features"),
    "resume": Key(ANY, "a run or sweep folder to continue"),
    "extend": Key(ANY, "a sweep folder, to which the given seeds or values are added"),
    "run": Key(ANY, "a run folder, a sweep folder or a checkpoint"),
    "input": Key(ANY, "a picture, a folder of pictures or a table; for eval, labelled data to score instead"),
    "output": Key(ANY, "the file to write"),
    "submission": Key(FLAG, "write only the identifier and the predicted label, as competitions ask"),
    "port": Key(whole(0, 65535), "on 127.0.0.1; 0 takes any that is free"),
    "model.hidden": Key(list_of(whole(1, 16384)), "the widths of the hidden layers"),
    "model.activation": Key(
        one_of("relu", "leaky_relu", "gelu", "silu", "tanh", "sigmoid"), "follows each hidden layer"
    ),
    "model.dropout": Key(SHARE, "the share of hidden units that each step drops"),
    "model.batch_norm": Key(FLAG, "normalise before each activation"),
    "model.bias": Key(FLAG, "whether linear layers have biases"),
    "model.init": Key(
        one_of("default", "zeros", "kaiming", "xavier"), "of the weights; default is PyTorch's"
    ),
    "model.link": Key(
        one_of("auto", "sigmoid", "softmax", "identity"),
        "turns scores into outputs; auto is sigmoid for mse and bce, else softmax",
    ),
    "loss.label_smoothing": Key(SHARE, "the share of each target that is spread over all classes"),
    "loss.class_weight": Key(
        NULL | one_of("balanced") | WEIGHTS,
        "multiplies each sample's loss; balanced makes all classes weigh the same",
    ),
    "loss.gamma": Key(NON_NEGATIVE, "how fast focal loss fades for easy samples; 0 is cross-entropy"),
    "loss.q": Key(
        number("a number above 0, up to 1", lambda v: 0 < v <= 1), "from cross-entropy towards mae"
    ),
    "loss.alpha": Key(NON_NEGATIVE, "the weight of cross-entropy"),
    "loss.beta": Key(NON_NEGATIVE, "the weight of the reverse cross-entropy"),
    "loss.transition": Key(
        AUTO | list_of(list_of(UNIT)),
        "row i has class i's chance of each label; auto follows data.label_noise and data.label_flips",
    ),
    "penalty.l1": Key(NON_NEGATIVE, "times sum|w|, over weights and not biases"),
    "penalty.l2": Key(
        NON_NEGATIVE | AUTO, "times sum(w^2); auto is 0, but for a linear head on a table about 0.4 / rows"
    ),
    "optimizer.lr": Key(POSITIVE | AUTO, "the full learning rate; auto is 1.5 / features, at most 0.1"),
    "optimizer.weight_decay": Key(NON_NEGATIVE, "PyTorch's, over all parameters"),
    "optimizer.betas": Key(list_of(SHARE, 2), "how slowly Adam's two averages move"),
    "optimizer.eps": Key(POSITIVE, "added to the step's denominator"),
    "optimizer.amsgrad": Key(FLAG, "divide by the largest second moment so far"),
    "optimizer.momentum": Key(SHARE, "the share of SGD's last step that is kept"),
    "optimizer.dampening": Key(SHARE, "the share of a gradient that momentum leaves out"),
    "optimizer.nesterov": Key(FLAG, "take the gradient after the momentum step"),
    "scheduler.warmup": Key(UNIT, "the share of all steps over which the rate rises"),
    "data.batch_size": Key(
        whole(1) | one_of("auto", "full"), "full is one step an epoch, and auto suits the number of samples"
    ),
    "data.drop_last": Key(FLAG, "leave out an epoch's last batch if it is short"),
    "data.val_size": Key(whole(0) | SHARE, "a count of samples, or below 1 a share of them"),
    "data.test_size": Key(whole(0) | SHARE, "a count of samples, or below 1 a share of them"),
    "data.train_size": Key(
        whole(2) | number("a share between 0 and 1", lambda v: 0 < v < 1) | NULL,
        "train on a subset: a count or a share",
    ),
    "data.split_seed": Key(SEED, "decides the splits and the noisy labels"),
    "data.folds": Key(
        NULL | AUTO | whole(2, 100),
        "cross-validate, with a job for each fold; auto is 5 in a sweep whose test split would be small",
    ),
    "data.fold": Key(NULL | whole(0), "run only this one of the folds, from 0"),
    "data.test_path": Key(TEXT | NULL, "your own test table, arrays or picture folder"),
    "data.label_flips": Key(
        NULL | list_of(list_of(NAME, 2)), "pairs [[from,to],...] of classes that the label noise keeps to"
    ),
    "data.label_noise": Key(UNIT, "the share of the training labels that get a wrong class"),
    "data.name": Key(
        one_of("mnist", "fashion_mnist", "kmnist", "cifar10", "xor", "rings", "three_modes"),
        "set by the option; choose with data=NAME",
    ),
    "data.root": Key(TEXT | NULL, "a folder that holds a published set's files, packed or not"),
    "data.mirror": Key(
        Rule("an http or https URL", lambda v: re.match("https?://", str(v))) | NULL,
        "to download them from, instead of the publisher's",
    ),
    "data.normalize": Key(FLAG, "false leaves the pixels in [0, 1]"),
    "data.deskew": Key(FLAG, "shear each picture upright"),
    "data.path": Key(
        Rule("the path of your data", TEXT.allows),
        "your table, arrays or picture folder; for eval and resume, where it is if it has moved",
    ),
    "data.label": Key(NAME | NULL, "by default the column named label or target, else the last"),
    "data.group": Key(
        NAME | NULL, "a column, such as the patient, whose rows stay on one side of every split"
    ),
    "data.drop": Key(list_of(NAME), "columns to leave out"),
    "data.keep": Key(list_of(NAME), "features that only look like a counter or a subject's name"),
    "data.categorical": Key(
        list_of(NAME), "columns to read as categories although they hold numbers, or very many texts"
    ),
    "data.sheet": Key(
        NAME | NULL, "a workbook's sheet, by name or index; by default the first that holds a table"
    ),
    "data.header": Key(FLAG | one_of("auto"), "whether the first row names the columns"),
    "data.encoding": Key(
        Rule("an encoding, such as utf-8, utf-16, cp1252 or cp949", is_encoding),
        "of a table; for eval and predict, by default what the run's own table had",
    ),
    "data.decimal": Key(one_of("auto", "point", "comma"), "the decimal mark"),
    "data.size": Key(whole(2, 512), "pictures are resized to this many pixels a side"),
    "data.color": Key(one_of("rgb", "gray"), "the channels that pictures get"),
    "data.digits": Key(FLAG, "find the ink and centre it as MNIST does; needs gray at size 28"),
    "data.columns": Key(list_of(TEXT), "the names of a toy set's features"),
    "data.x": Key(list_of(list_of(number("a number", math.isfinite))), "a toy set's rows"),
    "data.y": Key(list_of(whole(0)), "a toy set's labels"),
    "data.samples": Key(whole(10, 1_000_000), "of a generated set"),
    "data.positives": Key(
        number("a share between 0 and 1", lambda v: 0 < v < 1), "of a generated set's samples"
    ),
    "data.noise": Key(NON_NEGATIVE, "the standard deviation of a generated set's scatter"),
    "trainer.accelerator": Key(one_of("auto", "gpu", "cuda", "mps", "cpu"), "auto takes a GPU if one works"),
    "trainer.devices": Key(
        whole(1) | one_of("auto", "-1") | Rule("a list of GPUs", lambda v: v and list_of(whole(0)).allows(v)),
        "more than one shares each batch out with DDP",
    ),
    "trainer.strategy": Key(
        one_of("auto", "ddp", "ddp_spawn"), "for several devices; each of these spawns its processes"
    ),
    "trainer.precision": Key(
        one_of("auto", "32-true", "64-true", "bf16-mixed", "16-mixed", "bf16-true", "32", "64", "bf16", "16"),
        "auto is bf16-mixed where the device has instructions for it",
    ),
    "trainer.max_epochs": Key(
        whole(1) | one_of("-1") | NULL, "-1 is no limit, and null 1,000 unless another limit is set"
    ),
    "trainer.min_epochs": Key(whole(0) | NULL, "before early stopping may end the run"),
    "trainer.max_steps": Key(whole(1) | one_of("-1"), "optimiser steps; -1 is no limit"),
    "trainer.min_steps": Key(whole(0) | NULL, "before early stopping may end the run"),
    "trainer.max_time": Key(
        Rule("DD:HH:MM:SS", lambda v: re.fullmatch(r"\d+(:\d+){3}", str(v))) | NULL, "stop after this long"
    ),
    "trainer.limit_train_batches": Key(BATCHES | NULL, "an epoch is only so many batches, or such a share"),
    "trainer.limit_val_batches": Key(
        whole(0) | UNIT | NULL, "validate on only so many batches of 1,000, or such a share"
    ),
    "trainer.val_check_interval": Key(
        BATCHES | NULL, "validate within epochs too, after so many batches or such a share"
    ),
    "trainer.check_val_every_n_epoch": Key(whole(1), "the last epoch is always validated"),
    "trainer.num_sanity_val_steps": Key(whole(-1), "validation batches to try before training"),
    "trainer.fast_dev_run": Key(FLAG | whole(0), "run only one batch, or so many"),
    "trainer.accumulate_grad_batches": Key(whole(1), "the batches in one optimiser step"),
    "trainer.gradient_clip_val": Key(NON_NEGATIVE | NULL, "the largest gradient"),
    "trainer.gradient_clip_algorithm": Key(one_of("norm", "value") | NULL, "null is norm"),
    "trainer.log_every_n_steps": Key(whole(1), "how often the gradient norm is sampled"),
    "trainer.enable_progress_bar": Key(FLAG, "show a bar and the epochs"),
    "trainer.enable_model_summary": Key(FLAG, "print Lightning's table of the layers"),
    "trainer.profiler": Key(
        one_of("simple", "advanced", "pytorch") | NULL,
        "print where the time went; or a profiler with a _target_",
    ),
    "trainer.deterministic": Key(FLAG | one_of("warn") | NULL, "use only torch's deterministic algorithms"),
    "trainer.benchmark": Key(FLAG | NULL, "let cuDNN time its algorithms"),
    "trainer.detect_anomaly": Key(FLAG, "name the operation that first gives a NaN gradient"),
    "early_stopping.patience": Key(
        whole(1) | NULL, "stop after this many validated epochs without a new best"
    ),
    "early_stopping.monitor": Key(
        one_of("auto", "val/loss", *(f"val/{name}" for name in METRICS)),
        "what the best epoch is best in, for the kept checkpoint too; auto follows the metric",
    ),
    "augment.shift": Key(NON_NEGATIVE, "pictures are warped at random: shifted by up to this many pixels"),
    "augment.rotate": Key(NON_NEGATIVE, "turned by up to this many degrees"),
    "augment.scale": Key(SHARE, "stretched by up to this share, for each axis separately"),
    "augment.shear": Key(NON_NEGATIVE, "sheared by up to this many degrees"),
    "augment.elastic": Key(NON_NEGATIVE, "bent by this many pixels, as a root mean square"),
    "augment.smoothness": Key(
        number("a number from 0.5 up", lambda v: v >= 0.5),
        "the width in pixels of the Gaussian that smooths the bending",
    ),
    "augment.fade": Key(UNIT, "the closing share of training over which the warps shrink to nothing"),
    "compare.tune": Key(
        list_of(TEXT), "keys that are chosen for each of a sweep's settings, by the mean validation metric"
    ),
    "compare.search": Key(
        one_of("grid", "staged"),
        "grid runs every job; staged tunes on the first seed, and repeats only the choices on the others",
    ),
    "compare.margin": Key(
        POSITIVE, "settings surely closer than this are practically equal; 0.01 is one point"
    ),
    "compare.within": Key(list_of(TEXT), "settings are compared only where these keys agree"),
    "hydra.launcher.workers": Key(whole(1) | one_of("auto"), "auto is one for each core, or for each GPU"),
    "hydra.launcher.cohort_size": Key(whole(1), "the most jobs in a cohort; 1 runs each job alone"),
    "hydra.launcher.cohort_megabytes": Key(whole(1), "roughly the most memory that a cohort's members take"),
}
