WARNING: infoROM is corrupted at gpu 0001:00:00.0
<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
	<driver_version>570.86.15</driver_version>
	<attached_gpus>2</attached_gpus>
	<gpu id="00000001:00:00.0">
		<product_name>NVIDIA H100 NVL</product_name>
		<uuid>GPU-00000001-1111-2222-3333-444444444444</uuid>
		<minor_number>0</minor_number>
		<pci>
			<pci_bus_id>00000001:00:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>95830 MiB</total>
		</fb_memory_usage>
		<mig_mode>
			<current_mig>Disabled</current_mig>
		</mig_mode>
	</gpu>
	<gpu id="00000002:00:00.0">
		<product_name>NVIDIA H100 NVL</product_name>
		<uuid>GPU-00000002-1111-2222-3333-444444444444</uuid>
		<minor_number>1</minor_number>
		<pci>
			<pci_bus_id>00000002:00:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>95830 MiB</total>
		</fb_memory_usage>
		<mig_mode>
			<current_mig>Disabled</current_mig>
		</mig_mode>
	</gpu>
</nvidia_smi_log>
