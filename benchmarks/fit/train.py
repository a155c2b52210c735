"""Step 2 of fitting the verifier: fit it on whole episodes, through the sums that a run uses. Needs PyTorch.

usage: python benchmarks/fit/train.py WORK OUTPUT.npz [EPOCHS]
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

MISS, YAWS, USUAL_COUNT, TRAITS = -0.9, 18, 20, 16  # as in nextview_plugins.appearance
BATCH, RATE = 8, 4e-3
TAKEN = torch.tensor([1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6])  # views in each draw of an episode
UNTAUGHT = 0.4  # how often a draw leaves the episode's own object out of the library, which makes it a stranger
THIN = 0.2  # the share of a large library that half of its draws keep
# A run stops at long odds, for or against a stranger, where the plain log loss hardly looks. So each draw is also
# scored as if strangers were that many nats rarer and commoner, with the weights that keep the loss proper.
TILTS = torch.tensor([-3.0, 0.0, 3.0])[:, None, None]
NEVER = -1e4


class Verifier(nn.Module):
    """The same layers as nextview_plugins.appearance.verifier."""

    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(20, 32)
        self.halve = nn.Linear(2 * 2 * 32, 40)
        self.near = nn.Linear(3 * 3 * 40, 40)
        self.wide = nn.Linear(3 * 3 * 40, 64)
        self.mix = nn.Linear(2 * 40 + 2 * 64 + 10, 96)
        self.out = nn.Linear(96, TRAITS)
        self.pool = nn.Linear(2 * (TRAITS - 1) + 3, 32)
        self.margin = nn.Linear(32, 1)
        for layer in (self.cell, self.halve, self.near, self.wide):
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, maps, facts):
        def convolved(layer, inputs, side, stride):
            kernel = layer.weight.view(len(layer.weight), side, side, -1).permute(0, 3, 1, 2)
            return functional.conv2d(inputs, kernel, layer.bias, stride, side // 3).relu_()

        cells = self.cell(maps).relu_().permute(0, 3, 1, 2)
        near = convolved(self.near, convolved(self.halve, cells, 2, 2), 3, 1)
        wide = convolved(self.wide, near, 3, 2)
        pooled = torch.cat([pool(each, (2, 3)) for each in (near, wide) for pool in (torch.mean, torch.amax)], 1)
        out = self.out(self.mix(torch.cat([functional.dropout(pooled, 0.05, self.training), facts], 1)).relu())
        same = MISS + functional.softplus(5 * out[:, 1] - MISS)
        return same, torch.cat([out[:, :1], same[:, None] / 10, out[:, 2:].relu()], 1)

    def margins(self, traits, used, rivalry):
        """(episodes, draws, candidates) from traits (e, c, views, TRAITS) and the views (e, d, views) of each draw."""
        sums, count = torch.einsum("edv,ecvk->edck", used, traits), used.sum(2)[..., None, None]
        most = (traits[:, None, :, :, 1:] + NEVER * (1 - used[:, :, None, :, None])).amax(3)
        pooled = [most, sums[..., 1:] / count, count.log().expand(*sums.shape[:3], 1), rivalry]
        return sums[..., 0] + 4 * self.margin(self.pool(torch.cat(pooled, 3)).relu())[..., 0]

    def arrays(self):
        return {name: value.t().contiguous().numpy() for name, value in self.state_dict().items()}


def draws(batch, active):
    """Each draw's views, whether its object is a stranger, its library's size, and the candidates that it follows."""
    count, candidates, views = batch["proposed"].shape
    used = (torch.rand(count, len(TAKEN), views).argsort(2) < TAKEN[:, None]).float()
    untaught = (torch.rand(count, len(TAKEN)) < UNTAUGHT) | ~batch["taught"][:, None]
    kept = torch.where(batch["thinned"][:, None] & (torch.rand(count, len(TAKEN)) < 0.5), THIN, 1.0)
    first = (batch["entries"][:, :, None] == batch["entries"][:, None]).int().argmax(2)
    lots = torch.rand(count, len(TAKEN), candidates).gather(2, first[:, None].expand(-1, len(TAKEN), -1))
    in_library = torch.where(batch["right"][:, None], ~untaught[..., None], lots < kept[..., None])
    proposed = torch.einsum("edv,ecv->edc", used, batch["proposed"].float()) > 0
    return used, untaught, kept * batch["count"][:, None], proposed & in_library & active[:, None]


def places(batch, ratios):
    """Which candidates (e, c, c') are in c's place in its best view, and which (e, c) are at the table's centre."""
    best = ratios.argmax(2)[:, :, None, None, None].expand(-1, -1, ratios.shape[1], 1, 4)
    boxes = batch["boxes"][:, None].expand(-1, ratios.shape[1], -1, -1, -1).gather(3, best)[:, :, :, 0]
    own = boxes.diagonal(0, 1, 2).transpose(1, 2)[:, :, None]
    together = ((boxes - own)[..., :2].abs() < 0.3 * torch.maximum(boxes, own)[..., 2:]).all(3)
    return together, own[:, :, 0, 0].abs() < 0.12


def loss_of(net, batch, active):
    """Each episode is scored on several draws. Only `active` candidates are run; their best ratios are returned too."""
    maps = batch["maps"][active].flatten(0, 1).float()
    outputs = net(maps.flip(2) if net.training and torch.rand(()) < 0.5 else maps, batch["facts"][active].flatten(0, 1))
    ratios, traits = torch.full(batch["proposed"].shape, MISS), torch.zeros(*batch["proposed"].shape, TRAITS)
    ratios[active], traits[active] = (each.unflatten(0, (-1, ratios.shape[2])) for each in outputs)
    used, untaught, size, followed = draws(batch, active)
    together, central = places(batch, ratios)
    same, beside = torch.einsum("edv,ecv->edc", used, ratios), together[:, None] & followed[:, :, None]

    def most(values, where):
        return torch.where(where, values, NEVER).amax(-1)

    others = (batch["entries"][:, :, None] != batch["entries"][:, None])[:, None]
    lead = (same - most(same[:, :, None], beside & others)).detach()
    rivalry = torch.stack([(1 - lead / same.detach().clamp(3)).clamp(0, 1), torch.exp(-lead.clamp(0) / 5)], 3)
    # A small library has no rivals even where look-alikes are common.
    rivalry = rivalry * ((size == batch["count"][:, None]) | (torch.rand(size.shape) < 0.3))[..., None, None]
    folds = torch.log(batch["folds"] / YAWS)[:, None].float()
    alike = same - net.margins(traits, used, rivalry) + folds - np.log(USUAL_COUNT)
    alike = alike.gather(2, torch.where(beside, same[:, :, None], NEVER).argmax(3))  # the best in its place speaks
    scores = same + folds - size.log()[..., None] - functional.softplus(alike)
    scores = torch.where(followed, scores, NEVER)
    unseen = MISS * used.sum(2) - functional.softplus(most(alike, followed & central[:, None]))
    stranger = np.log(UNTAUGHT / (1 - UNTAUGHT)) + TILTS
    total = torch.logaddexp(torch.cat([scores, unseen[..., None]], 2).logsumexp(2), stranger)
    own = scores.masked_fill(~batch["right"][:, None], NEVER).logsumexp(2)
    turned = scores.masked_fill(~batch["turned_right"][:, None], NEVER).logsumexp(2)
    naming = total - torch.where(untaught, stranger, torch.logaddexp(own, unseen - size.log()))
    naming = naming * torch.exp(TILTS * (untaught.float() - 0.5))
    turning = ((own - turned) * (turned > NEVER / 10)).clamp(max=12)
    return naming.mean() + 0.3 * turning.mean() + penalties(batch, ratios), ratios.detach().amax(2)


def penalties(batch, ratios):
    # The sums would be as good if every ratio were higher; a run also needs a wrong candidate to stay low by itself.
    wrong = functional.softplus(ratios - 1) * (~batch["right"] & batch["proposed"].any(2))[..., None]
    # A part in another size, which is never proposed here, must not look better than the part itself.
    own = ratios.masked_fill(~batch["turned_right"][..., None], -1).amax(1, keepdim=True)
    resized = (ratios - own.detach()).relu() * ~batch["proposed"].any(2, keepdim=True) * (own > 3)
    # Ratios far beyond what any decision needs would let one view outvote the rest.
    return 0.02 * wrong.mean() + 0.5 * resized.mean() + 2e-3 * (ratios - 16).relu().square().mean()


@torch.no_grad()
def muon_step(matrices, momenta, rate):
    """Muon (Jordan et al., 2024). PyTorch's own works in bfloat16, which is slow on most CPUs."""
    for matrix, momentum in zip(matrices, momenta, strict=True):
        step = matrix.grad + 0.95 * momentum.mul_(0.95).add_(matrix.grad)
        step /= step.norm() + 1e-7
        for _ in range(5):
            gram = step @ step.T
            step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
        matrix.mul_(1 - 0.05 * rate).sub_(step, alpha=rate * 0.2 * max(matrix.shape) ** 0.5)


def main(work, output, epochs=16):
    torch.manual_seed(0)
    files = [dict(np.load(path)) for path in sorted(work.glob("*.npz"))]
    episodes = {key: torch.from_numpy(np.concatenate([file.pop(key) for file in files])) for key in list(files[0])}
    order = torch.randperm(len(episodes["count"]))
    held, fitted, best = order[:200], order[200:], torch.full(episodes["right"].shape, 9.0)
    net = Verifier()
    matrices = [layer.weight for layer in (net.cell, net.halve, net.near, net.wide, net.mix)]
    momenta = [torch.zeros_like(each) for each in matrices]
    adam = torch.optim.AdamW([each for each in net.parameters() if all(each is not m for m in matrices)], RATE)
    steps = epochs * -(-len(fitted) // BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(adam, lambda step: min(step / 100, 1 - step / steps))

    def batch_of(rows):
        return {key: value[rows] for key, value in episodes.items()}

    for epoch in range(epochs):
        losses = []
        for rows in fitted[torch.randperm(len(fitted))].split(BATCH):
            # Candidates that plainly fail teach little, so most of them are skipped.
            active = episodes["right"][rows] | (best[rows] > 2) | (torch.rand(best[rows].shape) < 0.3)
            loss, ratios = loss_of(net.train(), batch_of(rows), active)
            best[rows] = torch.where(active, ratios, best[rows])
            net.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(net.parameters(), 2)
            muon_step(matrices, momenta, *schedule.get_last_lr())
            adam.step()
            schedule.step()
            losses.append(loss.item())
        with torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(0)
            checks = [loss_of(net.eval(), batch_of(rows), best[rows] > NEVER)[0] for rows in held.split(BATCH)]
        print(f"epoch {epoch}: fitted {np.mean(losses):.3f}, held out {np.mean(checks):.3f}", flush=True)
    np.savez(output, **net.arrays())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
