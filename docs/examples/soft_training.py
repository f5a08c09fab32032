"""Train on ordinal soft labels."""

import torch

import numldl

x = torch.linspace(-1, 1, 200)[:, None]
y = torch.arange(200) // 40
table = torch.tensor(numldl.get_triangular_soft_labels(5, 0.1).values, dtype=torch.float32)

model = torch.nn.Linear(1, 5)
optimizer = torch.optim.Adam(model.parameters(), lr=0.3)
for _ in range(200):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(x), table[y]).backward()
    optimizer.step()
print(numldl.amae(y, model(x), pred_kind="logits").item())
