from dataclasses import replace

import pytest

from labslurm.facts.gpus import SmiOutput, read_gpus
from labslurm.sandbox.guest.nvidia_smi import mig_minors

A100 = "NVIDIA A100-SXM4-80GB"
TABLE = mig_minors([1])
# The ids of its GPU instance and of its compute instance, its multiprocessors and its MiB.
THREE = ((2, 0, 42, 40192), (9, 0, 14, 9728), (10, 0, 14, 9728))


@pytest.fixture(scope="session")
def smi():
    """The answer of a host with a card in MIG mode at /dev/nvidia1, between two T4s."""

    def card(bus, minor, name, memory_mb, more=""):
        return (
            f'<gpu id="00000000:{bus:02X}:00.0"><product_name>{name}</product_name><uuid>GPU-{bus}</uuid>{more}'
            f"<minor_number>{minor}</minor_number>"
            f"<fb_memory_usage><total>{memory_mb} MiB</total></fb_memory_usage></gpu>"
        )

    def make(instances=THREE, now="Enabled", pending=None, product=A100, memory_mb=81920, table=TABLE):
        devices = "".join(
            f"<mig_device><gpu_instance_id>{gi}</gpu_instance_id><compute_instance_id>{ci}</compute_instance_id>"
            f"<device_attributes><shared><multiprocessor_count>{count}</multiprocessor_count></shared>"
            f"</device_attributes><fb_memory_usage><total>{mib} MiB</total><used>{gi} MiB</used></fb_memory_usage>"
            "</mig_device>"
            for gi, ci, count, mib in instances
        )
        mode = f"<mig_mode><current_mig>{now}</current_mig><pending_mig>{pending or now}</pending_mig></mig_mode>"
        split = card(2, 1, product, memory_mb, f"{mode}<mig_devices>{devices}</mig_devices>")
        cards = card(1, 2, "Tesla T4", 15360) + split + card(3, 0, "Tesla T4", 15360)
        return SmiOutput(0, f"<nvidia_smi_log><attached_gpus>3</attached_gpus>{cards}</nvidia_smi_log>", "", table)

    return make


@pytest.fixture(scope="session")
def member(made, smi):
    def make(name="a", **changes):
        bare = made.member(name)
        cards = read_gpus(smi(**changes), None).cards
        return replace(bare, hardware=bare.hardware.model_copy(update={"cards": cards}))

    return make
