"""A device that computes on the CPU, and is as strict as a GPU about mixing devices.

`python pretend_gpu.py "KEY=VALUE ..." ...` trains each on it, and prints the number of steps and the places
in them that copied to or from the host.
It registers a backend through torch's private names, so it needs its own process.
It knows nothing of real kernels, autocast or DDP.
"""

import json
import sys
import traceback
import weakref
from contextlib import ExitStack
from unittest import mock

import torch
from lightning.pytorch.accelerators import CPUAccelerator
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import losslab
from losslab.cohorts.optimizer import StackOptimizer
from losslab.config import build
from losslab.data.batches import TrainingBatches
from losslab.jobs.devices import Devices
from losslab.lit.classifiers import Classifier

backend_registration._setup_privateuseone_for_python_backend("pretend")
DEVICE, aten = torch.device("pretend", 0), torch.ops.aten
memory = {}  # the real storage behind each pretended one
report = {"steps": 0, "copies": []}
watched = False


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), keywords=None):
        return compute(operation, arguments, keywords or {})


class Dispatch(TorchDispatchMode):
    """Catches what makes a tensor on the device out of nothing, or out of one on the host."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        return compute(operation, arguments, keywords or {})


def remote(local):
    layout = local.shape, local.stride(), local.storage_offset()
    tensor = torch.Tensor._make_wrapper_subclass(Remote, *layout, dtype=local.dtype, device=DEVICE)
    key = (storage := tensor.untyped_storage())._cdata
    memory[key] = local.untyped_storage()
    weakref.finalize(storage, memory.pop, key, None)
    return tensor


def local(tensor):
    if tensor.is_cpu:
        return tensor
    storage = memory[tensor.untyped_storage()._cdata]
    return torch.empty(0, dtype=tensor.dtype).set_(
        storage, tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def compute(operation, arguments, keywords):
    if operation is aten._has_compatible_shallow_copy_type.default:
        return True
    tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)]
    there, asked = any(not tensor.is_cpu for tensor in tensors), keywords.get("device")
    ends_there = asked.type == DEVICE.type if asked else there
    if not (there or ends_there):
        return operation(*arguments, **keywords)
    packet, mixed = operation.overloadpacket, there and any(t.is_cpu and t.ndim for t in tensors)
    if (
        packet is aten._local_scalar_dense
        or (packet is aten._to_copy and there != ends_there)
        or (packet is aten.copy_ and mixed)
    ):
        if watched:
            caller = [
                frame
                for frame in traceback.extract_stack()
                if "losslab" in frame.filename and frame.filename != __file__
            ][-1]
            report["copies"].append(f"{caller.filename}:{caller.lineno}")
    elif mixed:
        raise RuntimeError(f"{operation} got tensors on two devices")
    local_arguments, local_keywords = tree_map_only(torch.Tensor, local, (arguments, keywords))
    outcome = operation(
        *local_arguments, **local_keywords | ({"device": torch.device("cpu")} if asked else {})
    )
    returns = operation._schema.returns
    if len(returns) == 1 and returns[0].alias_info and returns[0].alias_info.is_write:
        if torch.Tag.inplace_view in operation.tags:  # such as squeeze_, which changes only the layout
            with torch.utils._mode_utils.no_dispatch(), torch._C._PreserveDispatchKeyGuard():
                torch._C._set_meta_in_tls_dispatch_include(True)
                operation(*arguments, **keywords)
        return keywords.get("out", arguments[0])
    return tree_map_only(torch.Tensor, remote, outcome) if ends_there else outcome


def watching(batches):
    """From the end of an epoch's first step to the end of its last. The first may set things up."""

    def watched_batches(self):
        global watched
        for number, batch in enumerate(batches(self)):
            watched = number > 0
            yield batch
            watched = True

    return watched_batches


def count_step(optimizer, *_):
    global watched
    report["steps"] += 1
    watched = False if report["steps"] % STEPS == 0 else watched


def unwatched_at_first(log):
    """Lightning moves its sums to the device when a name is first logged, which is once in a run."""
    seen = weakref.WeakKeyDictionary()

    def logged(module, name, *arguments, **keywords):
        global watched
        before, watched = watched, watched and name in seen.get(module, ())
        log(module, name, *arguments, **keywords)
        seen.setdefault(module, set()).add(name)
        watched = before

    return logged


def counted(step):
    return lambda optimizer: (step(optimizer), count_step(optimizer))


STEPS = 4  # in an epoch, which the caller sees to

if __name__ == "__main__":
    # `tensor.data = ...` works between the CPU and any real GPU.
    library = torch.library.Library("aten", "IMPL")
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        library.impl("_has_compatible_shallow_copy_type", lambda *_: True, key)
    torch._C._set_only_lift_cpu_tensors(True)
    register_optimizer_step_post_hook(count_step)
    with ExitStack() as stack:
        for context in [
            mock.patch.object(build, "devices", lambda job, worker=0: Devices("cpu", [DEVICE], "32-true")),
            mock.patch.object(StackOptimizer, "step", counted(StackOptimizer.step)),
            mock.patch.object(Classifier, "log", unwatched_at_first(Classifier.log)),
            mock.patch("torch.inference_mode", torch.no_grad),  # which a tensor subclass cannot follow
            mock.patch.object(CPUAccelerator, "setup_device"),
            mock.patch.object(TrainingBatches, "__iter__", watching(TrainingBatches.__iter__)),
            mock.patch("torch.optim.Optimizer._accelerator_graph_capture_health_check", create=True),
            torch.autograd.set_multithreading_enabled(False),
            Dispatch(),
        ]:
            stack.enter_context(context)
        for command in sys.argv[1:]:
            losslab.train(*command.split())
    print(json.dumps(report))
