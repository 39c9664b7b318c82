"""Writes the files in fixtures/ with PyTorch and safetensors. The tests beside this script build the same cases."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn, optim
from torch.optim import lr_scheduler

FOLDER = Path(__file__).parent / "fixtures"
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
randn = torch.randn


def prefixed(prefix, tensors):
    items = tensors.items() if isinstance(tensors, dict) else enumerate(tensors)
    return {f"{prefix}/{name}": tensor.detach().clone().contiguous() for name, tensor in items}


def flattened(result):
    return [result] if torch.is_tensor(result) else [tensor for part in result for tensor in flattened(part)]


def scrambled(module):
    """Ones and zeros would hide a weight that is left out."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(torch.rand_like(tensor) / 4)
    return module


def behaviour(name, module, inputs, call=lambda module, *inputs: module(*inputs)):
    """The outputs, the gradients along random seeds, and the buffers afterwards."""
    floats = {str(k): x.requires_grad_() for k, x in enumerate(inputs) if x.is_floating_point()}
    wrt = floats | dict(module.named_parameters())
    outputs = flattened(call(module, *inputs))
    seeds = [torch.randn_like(output) for output in outputs]
    gradients = dict(zip(wrt, torch.autograd.grad(outputs, list(wrt.values()), seeds)))
    parts = dict(inputs=inputs, outputs=outputs, seeds=seeds, gradients=gradients, after=dict(module.named_buffers()))
    return {key: x for part, tensors in parts.items() for key, x in prefixed(f"{name}/{part}", tensors).items()}


def layer_cases():
    ids = torch.tensor([[1, 4, 1], [0, 2, 2]])
    future = torch.ones(4, 4).triu(1).bool()
    hidden_keys = torch.tensor([[0, 0, 0, 1, 1], [0, 1, 0, 0, 0]]).bool()
    deep = dict(num_layers=2, bidirectional=True)
    yield "linear", nn.Linear(4, 3), [randn(2, 5, 4)]
    yield "linear_plain", nn.Linear(4, 3, bias=False), [randn(4)]
    yield "conv1d", nn.Conv1d(4, 6, 3, stride=2, padding=1, dilation=2, groups=2), [randn(2, 4, 9)]
    yield "conv2d", nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 0), groups=2), [randn(2, 4, 5, 4)]
    yield "conv_transpose2d", nn.ConvTranspose2d(4, 6, (3, 2), 2, (1, 0), (1, 0), groups=2), [randn(2, 4, 3, 2)]
    yield "embedding", nn.Embedding(5, 3, padding_idx=2), [ids]
    yield "layer_norm", nn.LayerNorm((3, 4)), [randn(2, 3, 4)]
    yield "rms_norm", nn.RMSNorm(4), [randn(2, 3, 4)]
    yield "group_norm", nn.GroupNorm(2, 6), [randn(2, 6, 3, 2)]
    yield "batch_norm", nn.BatchNorm2d(3, momentum=0.3), [randn(2, 3, 4, 2)]
    yield "batch_norm_eval", nn.BatchNorm1d(3).eval(), [randn(4, 3)]
    yield "batch_norm_twice", nn.BatchNorm1d(3), [randn(4, 3), randn(5, 3) + 1], lambda m, a, b: (m(a), m(b))
    yield "lstm", nn.LSTM(3, 2), [randn(4, 2, 3)]
    yield (
        "lstm_deep",
        nn.LSTM(3, 2, batch_first=True, **deep),
        [randn(3, 5, 3), randn(4, 3, 2), randn(4, 3, 2)],
        lambda m, x, h, c: m(x, (h, c)),
    )
    yield "gru", nn.GRU(3, 2, bias=False), [randn(4, 3)]
    yield "gru_deep", nn.GRU(3, 2, **deep), [randn(5, 3, 3), randn(4, 3, 2)]
    yield (
        "self_attention",
        nn.MultiheadAttention(6, 2, batch_first=True),
        [randn(2, 4, 6)],
        lambda m, x: m(x, x, x, attn_mask=future)[0],
    )
    yield (
        "cross_attention",
        nn.MultiheadAttention(6, 3, kdim=4, vdim=2),
        [randn(3, 2, 6), randn(5, 2, 4), randn(5, 2, 2), hidden_keys],
        lambda m, q, k, v, hidden: m(q, k, v, key_padding_mask=hidden)[0],
    )
    yield (
        "masked_attention",
        nn.MultiheadAttention(6, 2, bias=False),
        [randn(3, 2, 6), randn(5, 2, 6), randn(4, 3, 5)],
        lambda m, q, k, mask: m(q, k, k, attn_mask=mask)[0],
    )
    stages = nn.Linear(4, 5), nn.ReLU(), nn.Dropout(0.5), nn.Sequential(nn.LayerNorm(5), nn.Linear(5, 2))
    yield "sequential", nn.Sequential(*stages).eval(), [randn(3, 4)]


def double_conv(inputs, outputs):
    stages = []
    for channels in inputs, outputs:
        stages += nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    return nn.Sequential(*stages)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([double_conv(1, 2), double_conv(2, 4)])
        self.enlarge = nn.ConvTranspose2d(4, 2, 2, stride=2)
        self.up = double_conv(4, 2)
        self.head = nn.Conv2d(2, 3, 1)

    def forward(self, x):
        skip = self.down[0](x)
        bottom = self.down[1](nn.functional.max_pool2d(skip, 2))
        return self.head(self.up(torch.cat([skip, self.enlarge(bottom)], 1)))


def write_layers():
    tensors = {}
    for name, module, *arguments in layer_cases():
        tensors |= prefixed(f"{name}/state", scrambled(module).state_dict())
        tensors |= behaviour(name, module, *arguments)
    unet = scrambled(UNet().float())
    save_file(unet.state_dict(), FOLDER / "unet.safetensors")
    tensors |= behaviour("unet_eval", unet.double().eval(), [randn(2, 1, 6, 4)])
    tensors |= behaviour("unet", unet.train(), [randn(2, 1, 6, 4)])
    save_file(tensors, FOLDER / "layers.safetensors")


def warm_cosine(optimizer):
    parts = [lr_scheduler.LinearLR(optimizer, 1 / 4, total_iters=3), lr_scheduler.CosineAnnealingLR(optimizer, 16)]
    return lr_scheduler.SequentialLR(optimizer, parts, [4])


def optimizer_cases():
    def groups(p):
        return [dict(params=p[:1]), dict(params=p[1:], lr=0.025, weight_decay=0)]

    yield "sgd", lambda p: optim.SGD(p, 0.1, weight_decay=0.1), {}
    yield "momentum", lambda p: optim.SGD(p, 0.1, momentum=0.9), {}
    yield "nesterov", lambda p: optim.SGD(p, 0.1, momentum=0.8, weight_decay=0.1, nesterov=True), {}
    yield "adam", optim.Adam, {}
    yield "adam_tuned", lambda p: optim.Adam(p, 0.05, (0.8, 0.9), eps=1e-2, weight_decay=0.1), {}
    yield "adamw", optim.AdamW, {}
    yield "rmsprop", optim.RMSprop, {}
    yield "rmsprop_tuned", lambda p: optim.RMSprop(p, 0.01, 0.9, 1e-2, 0.1, momentum=0.5, centered=True), {}
    yield "groups", lambda p: optim.AdamW(groups(p), 0.05, weight_decay=0.3), {}
    yield "clipped", lambda p: optim.SGD(p, 0.3), dict(clip_norm=0.5)
    yield "accumulated", lambda p: optim.Adam(p, 0.05), dict(accumulate=3, clip_norm=0.5)
    yield "step_decay", lambda p: optim.SGD(p, 0.1), dict(schedule=lambda o: lr_scheduler.StepLR(o, 6, 0.5))
    yield "linear_decay", lambda p: optim.SGD(p, 0.1), dict(schedule=lambda o: lr_scheduler.LinearLR(o, 1, 0.2, 12))
    yield "warm_cosine", lambda p: optim.SGD(p, 0.1), dict(schedule=warm_cosine)


def trajectory(start, xs, make, clip_norm=None, accumulate=1, schedule=None):
    """The weight and the bias after each of 20 steps, as one row."""
    p = [tensor.clone().requires_grad_() for tensor in start]
    optimizer, rows = make(p), []
    scheduler = schedule(optimizer) if schedule else None
    for step in range(20):
        optimizer.zero_grad()
        for run in range(step * accumulate, (step + 1) * accumulate):
            x = xs[run % len(xs)]
            (nn.functional.mse_loss(nn.functional.linear(x, *p).tanh(), x[:, :2].sin()) / accumulate).backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(p, clip_norm)
        optimizer.step()
        if scheduler:
            scheduler.step()
        rows.append(nn.utils.parameters_to_vector(p).detach())
    return torch.stack(rows)


def rosenbrock_evaluations(start):
    x = start.clone().requires_grad_()
    optimizer = optim.LBFGS([x], max_iter=1000, history_size=10, tolerance_change=0, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    assert (x - 1).abs().max() < 1e-6
    return torch.tensor(optimizer.state[x]["func_evals"])


def write_optimizers():
    start, xs = [randn(2, 3), randn(2)], randn(7, 4, 3)
    tensors = dict(weight=start[0], bias=start[1], xs=xs)
    tensors |= {name: trajectory(start, xs, make, **options) for name, make, options in optimizer_cases()}
    for size in 2, 20:
        tensors[f"rosenbrock/{size}"] = rosenbrock_evaluations(torch.tensor([-1.2, 1.0] * (size // 2)))
    save_file(tensors, FOLDER / "optimizers.safetensors")


class Vae(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(1, 3, 4, 2, 1), nn.LeakyReLU(0.2), nn.Flatten(), nn.Linear(12, 4))
        self.decoder = nn.Sequential(
            nn.Linear(2, 12), nn.GELU(), nn.Unflatten(1, (3, 2, 2)), nn.ConvTranspose2d(3, 1, 4, 2, 1)
        )

    def forward(self, x, noise):
        mean, log_variance = self.encoder(x).chunk(2, 1)
        logits = self.decoder(mean + noise * (log_variance / 2).exp())
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        return nn.functional.binary_cross_entropy_with_logits(logits, x, reduction="sum") + divergence


def write_vae():
    """The weights, and the losses of ten steps from them on one batch."""
    vae, x, noise = Vae().float(), torch.rand(5, 1, 4, 4).float(), randn(5, 2).float()
    save_file(vae.state_dict(), FOLDER / "vae.safetensors")
    optimizer, losses = optim.Adam(vae.parameters(), 0.01), []
    for _ in range(10):
        optimizer.zero_grad()
        losses.append(vae(x, noise))
        losses[-1].backward()
        optimizer.step()
    save_file(dict(x=x, noise=noise, losses=torch.stack(losses).detach()), FOLDER / "vae_steps.safetensors")


write_layers()
write_optimizers()
write_vae()
