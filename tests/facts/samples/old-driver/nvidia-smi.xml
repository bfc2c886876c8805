<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v9.dtd">
<nvidia_smi_log>
	<driver_version>390.157</driver_version>
	<attached_gpus>2</attached_gpus>
	<gpu id="00000000:02:00.0">
		<product_name>GeForce GTX 1080 Ti</product_name>
		<uuid>GPU-00000001-1111-2222-3333-444444444444</uuid>
		<minor_number>0</minor_number>
		<pci>
			<pci_bus_id>00000000:02:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>11178 MiB</total>
		</fb_memory_usage>
	</gpu>
	<gpu id="00000000:03:00.0">
		<product_name>TITAN X (Pascal)</product_name>
		<uuid>GPU-00000002-1111-2222-3333-444444444444</uuid>
		<minor_number>1</minor_number>
		<pci>
			<pci_bus_id>00000000:03:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>12196 MiB</total>
		</fb_memory_usage>
		<processes>
			<process_info>
				<pid>4711</pid>
				<type>C</type>
				<process_name>python train.py --tag <a&b></process_name>
			</process_info>
		</processes>
	</gpu>
</nvidia_smi_log>
