"""LeNet-5. `sizes` are the two channel counts."""

from families import Array, Data, Forward, Net, Params, Tensor, chain
from workloads import Draw, Workload


def data(w: Workload, draw: Draw) -> Data:
    return {"x": draw.normal(1, 28, 28), "y": draw.labels(10)}


def macs(w: Workload) -> int:
    a, b = w.sizes
    return 2 * a * 25 * 24 * 24 + 3 * (b * a * 25 * 8 * 8 + chain([b * 16, 120, 84, 10]))


def in_torch(w: Workload) -> Net:
    import torch.nn.functional as F
    from torch import nn

    class LeNet(nn.Module):
        def __init__(self, a: int, b: int) -> None:
            super().__init__()
            self.conv1, self.conv2 = nn.Conv2d(1, a, 5), nn.Conv2d(a, b, 5)
            self.fc1, self.fc2, self.fc3 = nn.Linear(b * 16, 120), nn.Linear(120, 84), nn.Linear(84, 10)

        def forward(self, x: Tensor) -> Tensor:
            x = F.max_pool2d(F.relu(self.conv1(x)), 2)
            x = F.max_pool2d(F.relu(self.conv2(x)), 2).flatten(1)
            return self.fc3(F.relu(self.fc2(F.relu(self.fc1(x)))))

    return LeNet(*w.sizes)


def in_jax(w: Workload) -> tuple[Params, Forward]:
    from jax.nn import relu

    from jax_layers import conv, dense, max_pool, mlp, mlp_params

    def forward(p: Params, x: Array) -> Array:
        x = x.reshape(-1, 28, 28, 1)
        for layer in p[:2]:
            x = relu(max_pool(conv(layer, x, padding=[0, 0])))
        return mlp(p[2:], x.reshape(len(x), -1), "relu")

    a, b = w.sizes
    return [dense(5, 5, 1, a), dense(5, 5, a, b), *mlp_params([b * 16, 120, 84, 10])], forward
