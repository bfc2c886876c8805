"""Fit a small model with DistributedDataParallel, one process for each Slurm task. Run it with ddp.sbatch."""

import hashlib
import os

import torch
from torch import distributed, nn

rank, ranks = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
if torch.cuda.is_available():
    backend, device = "nccl", torch.device("cuda", int(os.environ["SLURM_LOCALID"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
else:
    backend, device = "gloo", torch.device("cpu")
distributed.init_process_group(backend, rank=rank, world_size=ranks)

# Each rank has its own data and its own first weights. DDP copies those of rank 0, and then averages the gradients.
torch.manual_seed(rank)
inputs = torch.randn(256, 8, device=device)
targets = inputs.sum(dim=1, keepdim=True)
model = nn.parallel.DistributedDataParallel(nn.Linear(8, 1).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

for step in range(31):
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(model(inputs), targets)
    loss.backward()
    optimizer.step()
    if rank == 0 and step % 10 == 0:
        print(f"step {step} loss {loss.item():.6f}", flush=True)

weights = nn.utils.parameters_to_vector(model.parameters()).tolist()
digest = hashlib.sha256(repr(weights).encode()).hexdigest()[:16]
print(f"rank {rank} on {os.environ['SLURMD_NODENAME']} with {backend}: weights {digest}", flush=True)
distributed.barrier()
distributed.destroy_process_group()
