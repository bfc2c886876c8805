"""Fit a small model with DistributedDataParallel, one process for each Slurm task. Run it with ddp.sbatch."""

import argparse
import hashlib
import os
import signal
import threading

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=4)
epochs = parser.parse_args().epochs
# `scancel --signal=USR1 JOB` ends it in good order, after the epoch that it is in.
told_to_stop = threading.Event()
signal.signal(signal.SIGUSR1, lambda *_: told_to_stop.set())

rank, ranks = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
if torch.cuda.is_available():
    backend, device = "nccl", torch.device("cuda", int(os.environ["SLURM_LOCALID"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
else:
    backend, device = "gloo", torch.device("cpu")
distributed.init_process_group(backend, rank=rank, world_size=ranks)

# All ranks have one dataset, and each reads its own part, with a worker process for each of its CPUs.
inputs = torch.randn(256 * ranks, 8, generator=torch.Generator().manual_seed(0))
dataset = TensorDataset(inputs, inputs.sum(dim=1, keepdim=True))
sampler, workers = DistributedSampler(dataset), min(len(os.sched_getaffinity(0)), 8)
loader = DataLoader(
    dataset,
    batch_size=32,
    sampler=sampler,
    num_workers=workers,
    persistent_workers=True,
    multiprocessing_context="fork",
)

# Each rank has its own first weights. DDP copies those of rank 0, and then averages the gradients.
torch.manual_seed(rank)
model = nn.parallel.DistributedDataParallel(nn.Linear(8, 1).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

for epoch in range(epochs):
    sampler.set_epoch(epoch)
    total = 0.0
    for batch, targets in loader:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(batch.to(device)), targets.to(device))
        loss.backward()
        optimizer.step()
        total += loss.item()
    if rank == 0:
        print(f"epoch {epoch} loss {total / len(loader):.6f}", flush=True)
    # The ranks must agree, or one would wait for ever for another that has stopped.
    stop = torch.tensor(int(told_to_stop.is_set()), device=device)
    distributed.all_reduce(stop)
    if stop:
        break

weights = nn.utils.parameters_to_vector(model.parameters()).tolist()
digest = hashlib.sha256(repr(weights).encode()).hexdigest()[:16]
print(f"rank {rank} on {os.environ['SLURMD_NODENAME']} with {backend}: weights {digest}", flush=True)
distributed.barrier()
distributed.destroy_process_group()
