"""Train a small model that survives being preempted. Run it with checkpoint.sbatch."""

import argparse
import os
import signal
import threading
import time
from pathlib import Path

# Slurm warns with SIGTERM. A signal can come in the middle of an update, so the handler only takes note.
told_to_stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: told_to_stop.set())

import torch  # noqa: E402  It takes seconds, and the handler must be there first.

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=100_000)
parser.add_argument("--save-seconds", type=float, default=600, help="for a node that fails, which gives no warning")
options = parser.parse_args()
# A requeued job keeps its id. It may start again on another node, so this folder must be a shared one.
checkpoint = Path(f"checkpoint-{os.environ.get('SLURM_JOB_ID', 'local')}.pt")

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1)).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
batches = torch.Generator().manual_seed(0)
step = 0

if checkpoint.exists():
    state = torch.load(checkpoint, map_location="cpu")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    batches.set_state(state["batches"])
    step = state["step"]
print(f"starting at step {step}, after {os.environ.get('SLURM_RESTART_COUNT', 0)} restarts", flush=True)


def save():
    """Everything that the next step depends on. By a rename, so that being killed cannot leave half a checkpoint."""
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "batches": batches.get_state()}
    unfinished = checkpoint.with_suffix(".new")
    with unfinished.open("wb") as file:
        torch.save({**state, "step": step}, file)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(checkpoint)
    print(f"saved step {step}", flush=True)


last_saved = time.monotonic()
while step < options.steps and not told_to_stop.is_set():
    inputs = torch.randn(64, 8, generator=batches).to(device)
    loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True).sin())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    step += 1
    if step % 1000 == 0:
        print(f"step {step} loss {loss.item():.6f}", flush=True)
    if time.monotonic() - last_saved > options.save_seconds:
        save()
        last_saved = time.monotonic()

# Slurm puts a job that ends after its warning back in the queue, whatever its exit code.
save()
print("finished" if step >= options.steps else "stopped", flush=True)
