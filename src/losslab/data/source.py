"""The recipe for a data set."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from losslab.data.dataset import Dataset
from losslab.data.noise import with_label_noise
from losslab.data.splits import Splitter
from losslab.errors import look_up


@dataclass(frozen=True)
class Source:
    """A function such as `image_sets.load` and its options, with those of the split and the label noise."""

    reader: Callable[..., Dataset]
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        parameters = inspect.signature(self.reader).parameters
        known = [*list(parameters)[1:], *(f.name for f in fields(Splitter)), "label_noise", "label_flips"]
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            for key in self.options:
                look_up(dict.fromkeys(known), key, "data option")

    def load(self) -> Dataset:
        options = dict(self.options)
        split = Splitter(**{f.name: options.pop(f.name) for f in fields(Splitter) if f.name in options})
        noise, flips = options.pop("label_noise", 0.0), options.pop("label_flips", None)
        data = self.reader(split, **options)
        return with_label_noise(data, noise, flips, split.split_seed) if noise or flips else data
