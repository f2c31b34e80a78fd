"""A model from the user's own code, made to fit the one training loop."""

import inspect

import torch
from torch import Tensor, nn

from ptbench import own_code
from ptbench.describe.run import Model
from ptbench.models.layers import named_layers


def build_own(model: Model) -> nn.Module:
    """Raises ValueError if it cannot be built, or does not turn these images into logits."""
    height, width, channels = model.image_shape
    maker = own_code.find(model.name)
    if not callable(maker):
        raise ValueError("it is neither a class nor a function")
    optional = {"in_chans": channels, "img_size": (height, width)}
    try:
        asked = {key: value for key, value in optional.items() if key in inspect.signature(maker).parameters}
        network = maker(num_classes=model.classes, **asked)
        if not isinstance(network, nn.Module):
            raise TypeError(f"it gave a {type(network).__name__}, and not an nn.Module")
        _try_out(network, torch.zeros(2, channels, height, width), model.classes)
    except Exception as error:
        raise ValueError(own_code.explain(error, model.name)) from error
    return network.train()


@torch.no_grad()
def _try_out(network: nn.Module, images: Tensor, classes: int) -> None:
    """Give lazy layers their weights, and note the last layer and the layout that works."""
    executed: list[str] = []
    hooks = [
        each.register_forward_hook(lambda *_, name=name: executed.append(name))
        for name, each in named_layers(network).items()
    ]
    logits = network.eval()(images)
    for hook in hooks:
        hook.remove()
    if not isinstance(logits, Tensor) or logits.shape != (len(images), classes):
        given = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise TypeError(f"forward gave {given} for 2 images, and not logits of shape (2, {classes})")
    network.__dict__["last_layer_name"] = executed[-1] if executed else None
    try:
        network.to(memory_format=torch.channels_last)(images.to(memory_format=torch.channels_last))
    except RuntimeError:  # as from x.view(len(x), -1)
        network.__dict__["memory_format"] = torch.contiguous_format
        network.register_forward_pre_hook(_contiguous)
    network.to(memory_format=torch.contiguous_format)


def _contiguous(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].clone(memory_format=torch.contiguous_format)
