<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
	<driver_version>535.183.01</driver_version>
	<attached_gpus>4</attached_gpus>
	<gpu id="00000000:07:00.0">
		<product_name>NVIDIA A100-SXM4-80GB</product_name>
		<uuid>GPU-00000000-1111-2222-3333-444444444444</uuid>
		<minor_number>2</minor_number>
		<pci>
			<pci_bus_id>00000000:07:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>81920 MiB</total>
		</fb_memory_usage>
		<mig_mode>
			<current_mig>Disabled</current_mig>
		</mig_mode>
	</gpu>
	<gpu id="00000000:0F:00.0">
		<product_name>NVIDIA A100-SXM4-80GB</product_name>
		<uuid>GPU-00000001-1111-2222-3333-444444444444</uuid>
		<minor_number>3</minor_number>
		<pci>
			<pci_bus_id>00000000:0F:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>81920 MiB</total>
		</fb_memory_usage>
		<mig_mode>
			<current_mig>Disabled</current_mig>
		</mig_mode>
	</gpu>
	<gpu id="00000000:87:00.0">
		<product_name>NVIDIA A100-SXM4-80GB</product_name>
		<uuid>GPU-00000002-1111-2222-3333-444444444444</uuid>
		<minor_number>0</minor_number>
		<pci>
			<pci_bus_id>00000000:87:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>81920 MiB</total>
		</fb_memory_usage>
		<mig_mode>
			<current_mig>Disabled</current_mig>
		</mig_mode>
	</gpu>
	<gpu id="00000000:C1:00.0">
		<product_name>NVIDIA A100-SXM4-80GB</product_name>
		<uuid>GPU-00000003-1111-2222-3333-444444444444</uuid>
		<minor_number>1</minor_number>
		<pci>
			<pci_bus_id>00000000:C1:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>81920 MiB</total>
		</fb_memory_usage>
		<mig_mode>
			<current_mig>Disabled</current_mig>
		</mig_mode>
	</gpu>
</nvidia_smi_log>
