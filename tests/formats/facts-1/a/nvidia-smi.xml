<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
	<timestamp>Fri Dec 25 16:02:48 2026</timestamp>
	<driver_version>535.183.01</driver_version>
	<cuda_version>12.2</cuda_version>
	<attached_gpus>2</attached_gpus>
	<gpu id="00000000:1A:00.0">
		<product_name>NVIDIA GeForce RTX 3090</product_name>
		<product_brand>GeForce</product_brand>
		<product_architecture>Ampere</product_architecture>
		<persistence_mode>Disabled</persistence_mode>
		<mig_mode>
			<current_mig>N/A</current_mig>
			<pending_mig>N/A</pending_mig>
		</mig_mode>
		<mig_devices>None</mig_devices>
		<serial>N/A</serial>
		<uuid>GPU-6d6f5905-bbb5-41c5-b357-bce921765a9c</uuid>
		<minor_number>0</minor_number>
		<gpu_virtualization_mode>
			<virtualization_mode>None</virtualization_mode>
			<host_vgpu_mode>N/A</host_vgpu_mode>
		</gpu_virtualization_mode>
		<pci>
			<pci_bus>1A</pci_bus>
			<pci_device>00</pci_device>
			<pci_domain>0000</pci_domain>
			<pci_device_id>220410DE</pci_device_id>
			<pci_bus_id>00000000:1A:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>24576 MiB</total>
			<reserved>0 MiB</reserved>
			<used>0 MiB</used>
			<free>24576 MiB</free>
		</fb_memory_usage>
		<compute_mode>Default</compute_mode>
		<utilization>
			<gpu_util>0 %</gpu_util>
			<memory_util>0 %</memory_util>
		</utilization>
		<temperature>
			<gpu_temp>31 C</gpu_temp>
		</temperature>
		<processes/>
	</gpu>
	<gpu id="00000000:27:00.0">
		<product_name>NVIDIA GeForce RTX 3090</product_name>
		<product_brand>GeForce</product_brand>
		<product_architecture>Ampere</product_architecture>
		<persistence_mode>Disabled</persistence_mode>
		<mig_mode>
			<current_mig>N/A</current_mig>
			<pending_mig>N/A</pending_mig>
		</mig_mode>
		<mig_devices>None</mig_devices>
		<serial>N/A</serial>
		<uuid>GPU-8faf46d5-6026-4e6b-9495-471bcb27cf6b</uuid>
		<minor_number>1</minor_number>
		<gpu_virtualization_mode>
			<virtualization_mode>None</virtualization_mode>
			<host_vgpu_mode>N/A</host_vgpu_mode>
		</gpu_virtualization_mode>
		<pci>
			<pci_bus>27</pci_bus>
			<pci_device>00</pci_device>
			<pci_domain>0000</pci_domain>
			<pci_device_id>220410DE</pci_device_id>
			<pci_bus_id>00000000:27:00.0</pci_bus_id>
		</pci>
		<fb_memory_usage>
			<total>24576 MiB</total>
			<reserved>0 MiB</reserved>
			<used>0 MiB</used>
			<free>24576 MiB</free>
		</fb_memory_usage>
		<compute_mode>Default</compute_mode>
		<utilization>
			<gpu_util>0 %</gpu_util>
			<memory_util>0 %</memory_util>
		</utilization>
		<temperature>
			<gpu_temp>31 C</gpu_temp>
		</temperature>
		<processes/>
	</gpu>
</nvidia_smi_log>
