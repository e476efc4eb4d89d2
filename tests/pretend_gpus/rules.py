"""CUDA's rules on devices, applied to each call of PyTorch. The work itself is done by the CPU."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tests.pretend_gpus.cards import CPU, as_device, device_of

# These take tensors on any devices. Their result lies with the first.
_ACROSS_DEVICES = {
    "copy_",
    "view_as",
    "expand_as",
    "reshape_as",
    "new_tensor",
    "is_set_to",
    "_has_compatible_shallow_copy_type",
    "__set__",
}
# Other functions take a CPU tensor of no dimensions as a plain number. These do not.
_WITHOUT_SCALARS = {"stack", "cat"}


class Generator(torch.Generator):
    """A CPU generator that says it is on a device. So a seed gives the same draws on both."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self._device = as_device(device)

    @property
    def device(self):
        return self._device


class CudaRules(TorchFunctionMode):
    """Refuses a call that CUDA would refuse, and places the results of the others on `cards`."""

    def __init__(self, cards):
        super().__init__()
        self._cards = cards

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__name__
        if name == "__get__":
            return self._attribute(function, args[0])
        if name == "device":
            return _new_device(*args, **kwargs)
        if name == "_parse_to":  # how `Module.to` reads its arguments
            return function(*map(_index_as_device, args), **kwargs)
        if name == "get_device":
            index = device_of(args[0]).index
            return -1 if index is None else index
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, *args, **kwargs)
        if name in ("numpy", "__array__") and not kwargs.get("force"):
            _check_on_the_host(args[0])

        inputs = _tensors_in([args, list(kwargs.values())])
        if kwargs.get("device") is not None:
            return self._made_on(as_device(kwargs["device"]), function, args, kwargs, inputs)
        device = _device_of_the_result(name, args, inputs)
        _check_generator(name, kwargs.get("generator"), device)
        return self._placed(function(*args, **kwargs), device, inputs)

    def _attribute(self, getter, tensor):
        name = getattr(getter.__self__, "__name__", None)
        if name == "device":
            return device_of(tensor)
        if name in ("is_cuda", "is_cpu"):
            return name == f"is_{device_of(tensor).type}"
        value = getter(tensor)
        if isinstance(value, Tensor):  # such as a gradient, which autograd makes out of our sight
            self._placed(value, device_of(tensor), [])
        return value

    def _moved(self, name, tensor, *args, **kwargs):
        """`tensor.to(...)` and its short forms. A move between devices is a copy."""
        source = device_of(tensor)
        device = kwargs.get("device")
        dtype = kwargs.get("dtype")
        for argument in args:
            if isinstance(argument, Tensor):
                device = device_of(argument)
                dtype = argument.dtype
            elif isinstance(argument, torch.dtype):
                dtype = argument
            elif argument is not None and not isinstance(argument, bool):
                device = argument
        if device is None:
            device = name if name in ("cpu", "cuda") else source
        device = as_device(device)
        moved = tensor.to(
            _real(device),
            dtype or tensor.dtype,
            copy=kwargs.get("copy", False) or device != source,
            memory_format=kwargs.get("memory_format", torch.preserve_format),
        )
        return self._placed(moved, device, [tensor])

    def _made_on(self, device, function, args, kwargs, inputs):
        """The result of a function that was given `device=`."""
        _check_generator(function.__name__, kwargs.get("generator"), device)
        made = function(*args, **kwargs | {"device": _real(device)})
        if function.__name__ in ("as_tensor", "asarray"):  # they may return the memory they got
            return self._moved("to", made, device)
        return self._placed(made, device, inputs)

    def _placed(self, result, device, inputs):
        """Put the new storages in a result on `device`. A view of an input stays where it is."""
        if device.type != "cuda":
            return result
        for tensor in _tensors_in([result]):
            storage = tensor.untyped_storage()
            if hasattr(storage, "pretend_device") or tensor.is_meta:
                continue
            if not any(storage is given.untyped_storage() for given in inputs):
                self._cards.named(device).hold(storage)
        return result


def _real(device):
    """The device that does the work of `device`."""
    return CPU if device.type == "cuda" else device


def _new_device(*args, **kwargs):
    return torch.device(*map(_index_as_device, args[:1]), *args[1:], **kwargs)


def _index_as_device(argument):
    """On a machine with GPUs, a bare index names one of them."""
    return as_device(argument) if type(argument) is int else argument


def _tensors_in(values):
    tensors = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
        elif isinstance(value, list | tuple):
            tensors += _tensors_in(value)
    return tensors


def _device_of_the_result(name, args, inputs):
    """Where a call runs. It is refused if its tensors lie on devices that it cannot mix."""
    if not inputs:
        return CPU
    if name == "tensor" and not isinstance(args[0], Tensor):  # a list's items are read one by one
        return CPU
    first = device_of(inputs[0])
    if len(inputs) == 1 or name in _ACROSS_DEVICES:
        return first
    if name in ("__getitem__", "__setitem__"):
        _check_indexing(*args)
        return first

    devices = set()
    for tensor in inputs:
        device = device_of(tensor)
        if device != CPU or tensor.dim() > 0 or name in _WITHOUT_SCALARS:
            devices.add(device)
    if _writes_in_place(name):
        devices.add(first)
    cards = [device for device in devices if device.type == "cuda"]
    if not cards:
        return first
    if len(devices) > 1:
        raise _mixed(name, devices)
    return cards[0]


def _writes_in_place(name):
    return name.endswith("_") and not name.endswith("__")


def _check_indexing(tensor, index, values=None):
    """Indices lie on the CPU or with the tensor. Values that they scatter lie with the tensor."""
    device = device_of(tensor)
    indices = [part for part in _tensors_in([index]) if part.dim() > 0]  # others count as numbers
    for part in indices:
        if device_of(part) not in (CPU, device):
            raise RuntimeError(
                "indices should be either on cpu or on the same device as the indexed tensor "
                f"({device}), but are on {device_of(part)}"
            )
    scatters_a_tensor = bool(indices) and isinstance(values, Tensor) and values.dim() > 0
    if scatters_a_tensor and device_of(values) != device:
        raise _mixed("index_put_", {device, device_of(values)})


def _check_generator(name, generator, device):
    if generator is not None and generator.device.type != device.type:
        raise RuntimeError(
            f"Expected a '{device.type}' device type for generator but found "
            f"'{generator.device.type}', in {name}"
        )


def _check_on_the_host(tensor):
    device = device_of(tensor)
    if device.type == "cuda":
        raise TypeError(f"can't convert {device} device type tensor to numpy. Use Tensor.cpu().")


def _mixed(name, devices):
    names = " and ".join(sorted(map(str, devices)))
    return RuntimeError(f"Expected all tensors to be on the same device, but {name} got {names}")
