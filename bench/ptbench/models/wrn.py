"""The CIFAR WideResNet (Zagoruyko and Komodakis 2016), from timm's ResNetV2 parts."""

from timm.layers import BatchNormAct2d, create_conv2d
from timm.models.resnetv2 import PreActBasic, ResNetV2
from torch import nn


def wide_resnet(blocks: int, width: int, num_classes: int, in_chans: int) -> nn.Module:
    # ResNetV2's defaults are GroupNorm, bottlenecks, and weight-standardised convolutions, which undo a mask.
    model = ResNetV2(
        layers=[blocks] * 3,
        channels=(16 * width, 32 * width, 64 * width),
        num_classes=num_classes,
        in_chans=in_chans,
        stem_chs=16,
        basic=True,
        bottle_ratio=1.0,
        zero_init_last=False,
        conv_layer=create_conv2d,
        norm_layer=BatchNormAct2d,
    )
    # The stock stem shrinks the image four times, which 32 pixels cannot afford.
    stem = nn.Conv2d(in_chans, 16, 3, padding=1, bias=False)
    nn.init.kaiming_normal_(stem.weight, mode="fan_out", nonlinearity="relu")
    model.stem = nn.Sequential()
    model.stem.add_module("conv", stem)
    return model


def dropout_sites(model: nn.Module) -> list[nn.Module]:
    """In each block, the normalisation and ReLU between its two convolutions."""
    return [block.norm2 for block in model.modules() if isinstance(block, PreActBasic)]
