"""Step 2 of fitting the verifier: fit it on whole episodes, through the sums that a run uses. Needs PyTorch.

usage: python benchmarks/fit/train.py WORK OUTPUT.npz [EPOCHS]
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

MISS, YAWS, BATCH, DRAWS = -0.9, 18, 8, 12


class Verifier(nn.Module):
    """The same layers as nextview_plugins.appearance.verifier."""

    def __init__(self):
        super().__init__()
        self.cell = nn.Conv2d(16, 24, 1)
        self.halve = nn.Conv2d(24, 32, 3, 2, 1)
        self.near = nn.Conv2d(32, 32, 3, 1, 1)
        self.wide = nn.Conv2d(32, 32, 3, 2, 1)
        self.mix = nn.Linear(3 * 32 + 9, 48)
        self.out = nn.Linear(48, 2)
        for layer in (self.cell, self.halve, self.near, self.wide):
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, maps, facts):
        near = self.near(self.halve(self.cell(maps.permute(0, 3, 1, 2)).relu()).relu()).relu()
        wide = self.wide(near).relu()
        pooled = torch.cat([near.mean((2, 3)), near.amax((2, 3)), wide.mean((2, 3))], 1)
        mixed = self.mix(torch.cat([functional.dropout(pooled, 0.03, self.training), facts], 1)).relu()
        return MISS + functional.softplus(5 * self.out(mixed) - MISS)

    def arrays(self):
        return {
            name: (value.permute(2, 3, 1, 0).flatten(0, 2) if value.ndim == 4 else value.t()).contiguous().numpy()
            for name, value in self.state_dict().items()
        }


def loss_of(net, batch):
    """Each episode is scored on several draws of its views, in some of which its object was never taught."""
    count, candidates, views = batch["proposed"].shape
    maps = batch["maps"].flatten(0, 2).float()
    if net.training and torch.rand(()) < 0.5:
        maps = maps.flip(2)
    ratios = net(maps, batch["facts"].flatten(0, 2)).view(count, candidates, views, 2)
    taken = torch.tensor([1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 6])[:DRAWS, None]
    used = (torch.rand(count, DRAWS, views).argsort(2) < taken).float()
    same, alike = torch.einsum("edv,ecvk->kedc", used, ratios)
    untaught = (torch.rand(count, DRAWS) < batch["untaught"][:, None]) | ~batch["taught"][:, None]
    right, turned_right = batch["right"][:, None], batch["turned_right"][:, None]
    followed = (torch.einsum("edv,ecv->edc", used, batch["proposed"].float()) > 0) & ~(untaught[..., None] & right)
    each = torch.where(followed, torch.log(batch["folds"] / YAWS / batch["count"][:, None])[:, None], -1e4).float()
    odds = torch.log(batch["untaught"] / (1 - batch["untaught"]))[:, None].float()
    scores, unseen = same + each, MISS * used.sum(2)
    stranger = odds + functional.softplus((alike + each).logsumexp(2))
    total = torch.cat([scores, unseen[..., None], stranger[..., None]], 2).logsumexp(2)
    named = torch.logaddexp(scores.masked_fill(~right, -1e4).logsumexp(2), unseen - torch.log(batch["count"])[:, None])
    naming = total - torch.where(untaught, stranger, named)
    turned = scores.masked_fill(~turned_right, -1e4).logsumexp(2)
    turning = (scores.masked_fill(~right, -1e4).logsumexp(2) - turned) * (turned > -1e3)
    # The sums would be as good if every ratio were higher; a run also needs a wrong candidate to stay low by itself.
    wrong = functional.softplus(ratios[..., 0] - 1) * (~batch["right"] & batch["proposed"].any(2))[..., None]
    # A part in another size, which is never proposed here, must not look better than the part itself.
    own = ratios[..., 0].masked_fill(~batch["turned_right"][..., None], -1).amax(1, keepdim=True)
    resized = (ratios[..., 0] - own.detach()).relu() * ~batch["proposed"].any(2, keepdim=True) * (own > 3)
    # Ratios far beyond what any decision needs would let one view outvote the rest.
    extreme = (ratios - 16).relu().square()
    penalties = 0.03 * wrong.mean() + 0.5 * resized.mean() + 2e-3 * extreme.mean()
    return naming.mean() + 0.3 * turning.clamp(max=12).mean() + penalties


def main(work, output, epochs=16):
    torch.manual_seed(0)
    files = [dict(np.load(path)) for path in sorted(work.glob("*.npz"))]
    episodes = {key: torch.from_numpy(np.concatenate([file.pop(key) for file in files])) for key in list(files[0])}
    order = torch.randperm(len(episodes["count"]))
    held, fitted = order[:120], order[120:]
    net = Verifier().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, epochs * -(-len(fitted) // BATCH), pct_start=0.15)
    for epoch in range(epochs):
        losses = []
        for rows in fitted[torch.randperm(len(fitted))].split(BATCH):
            loss = loss_of(net.train(), {key: value[rows] for key, value in episodes.items()})
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(net.parameters(), 2)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        with torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(0)
            check = loss_of(net.eval(), {key: value[held] for key, value in episodes.items()})
        print(f"epoch {epoch}: fitted {np.mean(losses):.3f}, held out {check:.3f}", flush=True)
    np.savez(output, **net.arrays())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
