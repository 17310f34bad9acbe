package cudasrc

import (
	"errors"
	"reflect"
	"strconv"
)

// Properties holds every field that cudaDeviceProp has had from CUDA 11 to 13,
// in CUDA's own units, with arrays spread out. Each field's tags give its name
// in cudaDeviceProp and the [Attribute] that it is read from and described by.
type Properties struct {
	Name               string   `json:"name" cuda:"name"`
	UUID               UUID     `json:"uuid" cuda:"uuid"`
	LUID               *[8]byte `json:"luid" cuda:"luid"` // nil on Linux
	LUIDDeviceNodeMask uint32   `json:"luid_device_node_mask" cuda:"luidDeviceNodeMask"`
	TotalGlobalMem     int64    `json:"total_global_mem" cuda:"totalGlobalMem"`

	SharedMemPerBlock                      int  `json:"shared_mem_per_block" cuda:"sharedMemPerBlock" attribute:"8"`
	RegsPerBlock                           int  `json:"regs_per_block" cuda:"regsPerBlock" attribute:"12"`
	WarpSize                               int  `json:"warp_size" cuda:"warpSize" attribute:"10"`
	MemPitch                               int  `json:"mem_pitch" cuda:"memPitch" attribute:"11"`
	MaxThreadsPerBlock                     int  `json:"max_threads_per_block" cuda:"maxThreadsPerBlock" attribute:"1"`
	MaxThreadsDimX                         int  `json:"max_threads_dim_x" cuda:"maxThreadsDim[0]" attribute:"2"`
	MaxThreadsDimY                         int  `json:"max_threads_dim_y" cuda:"maxThreadsDim[1]" attribute:"3"`
	MaxThreadsDimZ                         int  `json:"max_threads_dim_z" cuda:"maxThreadsDim[2]" attribute:"4"`
	MaxGridSizeX                           int  `json:"max_grid_size_x" cuda:"maxGridSize[0]" attribute:"5"`
	MaxGridSizeY                           int  `json:"max_grid_size_y" cuda:"maxGridSize[1]" attribute:"6"`
	MaxGridSizeZ                           int  `json:"max_grid_size_z" cuda:"maxGridSize[2]" attribute:"7"`
	ClockRate                              int  `json:"clock_rate" cuda:"clockRate" attribute:"13"`
	TotalConstMem                          int  `json:"total_const_mem" cuda:"totalConstMem" attribute:"9"`
	Major                                  int  `json:"major" cuda:"major" attribute:"75"`
	Minor                                  int  `json:"minor" cuda:"minor" attribute:"76"`
	TextureAlignment                       int  `json:"texture_alignment" cuda:"textureAlignment" attribute:"14"`
	TexturePitchAlignment                  int  `json:"texture_pitch_alignment" cuda:"texturePitchAlignment" attribute:"51"`
	DeviceOverlap                          bool `json:"device_overlap" cuda:"deviceOverlap" attribute:"15"`
	MultiProcessorCount                    int  `json:"multi_processor_count" cuda:"multiProcessorCount" attribute:"16"`
	KernelExecTimeoutEnabled               bool `json:"kernel_exec_timeout_enabled" cuda:"kernelExecTimeoutEnabled" attribute:"17"`
	Integrated                             bool `json:"integrated" cuda:"integrated" attribute:"18"`
	CanMapHostMemory                       bool `json:"can_map_host_memory" cuda:"canMapHostMemory" attribute:"19"`
	ComputeMode                            int  `json:"compute_mode" cuda:"computeMode" attribute:"20"`
	MaxTexture1D                           int  `json:"max_texture_1d" cuda:"maxTexture1D" attribute:"21"`
	MaxTexture1DMipmap                     int  `json:"max_texture_1d_mipmap" cuda:"maxTexture1DMipmap" attribute:"77"`
	MaxTexture1DLinear                     int  `json:"max_texture_1d_linear" cuda:"maxTexture1DLinear" attribute:"69"`
	MaxTexture2DWidth                      int  `json:"max_texture_2d_width" cuda:"maxTexture2D[0]" attribute:"22"`
	MaxTexture2DHeight                     int  `json:"max_texture_2d_height" cuda:"maxTexture2D[1]" attribute:"23"`
	MaxTexture2DMipmapWidth                int  `json:"max_texture_2d_mipmap_width" cuda:"maxTexture2DMipmap[0]" attribute:"73"`
	MaxTexture2DMipmapHeight               int  `json:"max_texture_2d_mipmap_height" cuda:"maxTexture2DMipmap[1]" attribute:"74"`
	MaxTexture2DLinearWidth                int  `json:"max_texture_2d_linear_width" cuda:"maxTexture2DLinear[0]" attribute:"70"`
	MaxTexture2DLinearHeight               int  `json:"max_texture_2d_linear_height" cuda:"maxTexture2DLinear[1]" attribute:"71"`
	MaxTexture2DLinearPitch                int  `json:"max_texture_2d_linear_pitch" cuda:"maxTexture2DLinear[2]" attribute:"72"`
	MaxTexture2DGatherWidth                int  `json:"max_texture_2d_gather_width" cuda:"maxTexture2DGather[0]" attribute:"45"`
	MaxTexture2DGatherHeight               int  `json:"max_texture_2d_gather_height" cuda:"maxTexture2DGather[1]" attribute:"46"`
	MaxTexture3DWidth                      int  `json:"max_texture_3d_width" cuda:"maxTexture3D[0]" attribute:"24"`
	MaxTexture3DHeight                     int  `json:"max_texture_3d_height" cuda:"maxTexture3D[1]" attribute:"25"`
	MaxTexture3DDepth                      int  `json:"max_texture_3d_depth" cuda:"maxTexture3D[2]" attribute:"26"`
	MaxTexture3DAltWidth                   int  `json:"max_texture_3d_alt_width" cuda:"maxTexture3DAlt[0]" attribute:"47"`
	MaxTexture3DAltHeight                  int  `json:"max_texture_3d_alt_height" cuda:"maxTexture3DAlt[1]" attribute:"48"`
	MaxTexture3DAltDepth                   int  `json:"max_texture_3d_alt_depth" cuda:"maxTexture3DAlt[2]" attribute:"49"`
	MaxTextureCubemap                      int  `json:"max_texture_cubemap" cuda:"maxTextureCubemap" attribute:"52"`
	MaxTexture1DLayeredWidth               int  `json:"max_texture_1d_layered_width" cuda:"maxTexture1DLayered[0]" attribute:"42"`
	MaxTexture1DLayeredLayers              int  `json:"max_texture_1d_layered_layers" cuda:"maxTexture1DLayered[1]" attribute:"43"`
	MaxTexture2DLayeredWidth               int  `json:"max_texture_2d_layered_width" cuda:"maxTexture2DLayered[0]" attribute:"27"`
	MaxTexture2DLayeredHeight              int  `json:"max_texture_2d_layered_height" cuda:"maxTexture2DLayered[1]" attribute:"28"`
	MaxTexture2DLayeredLayers              int  `json:"max_texture_2d_layered_layers" cuda:"maxTexture2DLayered[2]" attribute:"29"`
	MaxTextureCubemapLayeredWidth          int  `json:"max_texture_cubemap_layered_width" cuda:"maxTextureCubemapLayered[0]" attribute:"53"`
	MaxTextureCubemapLayeredLayers         int  `json:"max_texture_cubemap_layered_layers" cuda:"maxTextureCubemapLayered[1]" attribute:"54"`
	MaxSurface1D                           int  `json:"max_surface_1d" cuda:"maxSurface1D" attribute:"55"`
	MaxSurface2DWidth                      int  `json:"max_surface_2d_width" cuda:"maxSurface2D[0]" attribute:"56"`
	MaxSurface2DHeight                     int  `json:"max_surface_2d_height" cuda:"maxSurface2D[1]" attribute:"57"`
	MaxSurface3DWidth                      int  `json:"max_surface_3d_width" cuda:"maxSurface3D[0]" attribute:"58"`
	MaxSurface3DHeight                     int  `json:"max_surface_3d_height" cuda:"maxSurface3D[1]" attribute:"59"`
	MaxSurface3DDepth                      int  `json:"max_surface_3d_depth" cuda:"maxSurface3D[2]" attribute:"60"`
	MaxSurface1DLayeredWidth               int  `json:"max_surface_1d_layered_width" cuda:"maxSurface1DLayered[0]" attribute:"61"`
	MaxSurface1DLayeredLayers              int  `json:"max_surface_1d_layered_layers" cuda:"maxSurface1DLayered[1]" attribute:"62"`
	MaxSurface2DLayeredWidth               int  `json:"max_surface_2d_layered_width" cuda:"maxSurface2DLayered[0]" attribute:"63"`
	MaxSurface2DLayeredHeight              int  `json:"max_surface_2d_layered_height" cuda:"maxSurface2DLayered[1]" attribute:"64"`
	MaxSurface2DLayeredLayers              int  `json:"max_surface_2d_layered_layers" cuda:"maxSurface2DLayered[2]" attribute:"65"`
	MaxSurfaceCubemap                      int  `json:"max_surface_cubemap" cuda:"maxSurfaceCubemap" attribute:"66"`
	MaxSurfaceCubemapLayeredWidth          int  `json:"max_surface_cubemap_layered_width" cuda:"maxSurfaceCubemapLayered[0]" attribute:"67"`
	MaxSurfaceCubemapLayeredLayers         int  `json:"max_surface_cubemap_layered_layers" cuda:"maxSurfaceCubemapLayered[1]" attribute:"68"`
	SurfaceAlignment                       int  `json:"surface_alignment" cuda:"surfaceAlignment" attribute:"30"`
	ConcurrentKernels                      bool `json:"concurrent_kernels" cuda:"concurrentKernels" attribute:"31"`
	ECCEnabled                             bool `json:"ecc_enabled" cuda:"ECCEnabled" attribute:"32"`
	PCIBusID                               int  `json:"pci_bus_id" cuda:"pciBusID" attribute:"33"`
	PCIDeviceID                            int  `json:"pci_device_id" cuda:"pciDeviceID" attribute:"34"`
	PCIDomainID                            int  `json:"pci_domain_id" cuda:"pciDomainID" attribute:"50"`
	TCCDriver                              bool `json:"tcc_driver" cuda:"tccDriver" attribute:"35"`
	AsyncEngineCount                       int  `json:"async_engine_count" cuda:"asyncEngineCount" attribute:"40"`
	UnifiedAddressing                      bool `json:"unified_addressing" cuda:"unifiedAddressing" attribute:"41"`
	MemoryClockRate                        int  `json:"memory_clock_rate" cuda:"memoryClockRate" attribute:"36"`
	MemoryBusWidth                         int  `json:"memory_bus_width" cuda:"memoryBusWidth" attribute:"37"`
	L2CacheSize                            int  `json:"l2_cache_size" cuda:"l2CacheSize" attribute:"38"`
	PersistingL2CacheMaxSize               int  `json:"persisting_l2_cache_max_size" cuda:"persistingL2CacheMaxSize" attribute:"108"`
	MaxThreadsPerMultiProcessor            int  `json:"max_threads_per_multi_processor" cuda:"maxThreadsPerMultiProcessor" attribute:"39"`
	StreamPrioritiesSupported              bool `json:"stream_priorities_supported" cuda:"streamPrioritiesSupported" attribute:"78"`
	GlobalL1CacheSupported                 bool `json:"global_l1_cache_supported" cuda:"globalL1CacheSupported" attribute:"79"`
	LocalL1CacheSupported                  bool `json:"local_l1_cache_supported" cuda:"localL1CacheSupported" attribute:"80"`
	SharedMemPerMultiprocessor             int  `json:"shared_mem_per_multiprocessor" cuda:"sharedMemPerMultiprocessor" attribute:"81"`
	RegsPerMultiprocessor                  int  `json:"regs_per_multiprocessor" cuda:"regsPerMultiprocessor" attribute:"82"`
	ManagedMemory                          bool `json:"managed_memory" cuda:"managedMemory" attribute:"83"`
	IsMultiGPUBoard                        bool `json:"is_multi_gpu_board" cuda:"isMultiGpuBoard" attribute:"84"`
	MultiGPUBoardGroupID                   int  `json:"multi_gpu_board_group_id" cuda:"multiGpuBoardGroupID" attribute:"85"`
	HostNativeAtomicSupported              bool `json:"host_native_atomic_supported" cuda:"hostNativeAtomicSupported" attribute:"86"`
	SingleToDoublePrecisionPerfRatio       int  `json:"single_to_double_precision_perf_ratio" cuda:"singleToDoublePrecisionPerfRatio" attribute:"87"`
	PageableMemoryAccess                   bool `json:"pageable_memory_access" cuda:"pageableMemoryAccess" attribute:"88"`
	ConcurrentManagedAccess                bool `json:"concurrent_managed_access" cuda:"concurrentManagedAccess" attribute:"89"`
	ComputePreemptionSupported             bool `json:"compute_preemption_supported" cuda:"computePreemptionSupported" attribute:"90"`
	CanUseHostPointerForRegisteredMem      bool `json:"can_use_host_pointer_for_registered_mem" cuda:"canUseHostPointerForRegisteredMem" attribute:"91"`
	CooperativeLaunch                      bool `json:"cooperative_launch" cuda:"cooperativeLaunch" attribute:"95"`
	CooperativeMultiDeviceLaunch           bool `json:"cooperative_multi_device_launch" cuda:"cooperativeMultiDeviceLaunch" attribute:"96"`
	SharedMemPerBlockOptin                 int  `json:"shared_mem_per_block_optin" cuda:"sharedMemPerBlockOptin" attribute:"97"`
	PageableMemoryAccessUsesHostPageTables bool `json:"pageable_memory_access_uses_host_page_tables" cuda:"pageableMemoryAccessUsesHostPageTables" attribute:"100"`
	DirectManagedMemAccessFromHost         bool `json:"direct_managed_mem_access_from_host" cuda:"directManagedMemAccessFromHost" attribute:"101"`
	MaxBlocksPerMultiProcessor             int  `json:"max_blocks_per_multi_processor" cuda:"maxBlocksPerMultiProcessor" attribute:"106"`
	AccessPolicyMaxWindowSize              int  `json:"access_policy_max_window_size" cuda:"accessPolicyMaxWindowSize" attribute:"109"`
	ReservedSharedMemPerBlock              int  `json:"reserved_shared_mem_per_block" cuda:"reservedSharedMemPerBlock" attribute:"111"`
	HostRegisterSupported                  bool `json:"host_register_supported" cuda:"hostRegisterSupported" attribute:"99"`
	SparseCUDAArraySupported               bool `json:"sparse_cuda_array_supported" cuda:"sparseCudaArraySupported" attribute:"112"`
	HostRegisterReadOnlySupported          bool `json:"host_register_read_only_supported" cuda:"hostRegisterReadOnlySupported" attribute:"113"`
	TimelineSemaphoreInteropSupported      bool `json:"timeline_semaphore_interop_supported" cuda:"timelineSemaphoreInteropSupported" attribute:"114"`
	MemoryPoolsSupported                   bool `json:"memory_pools_supported" cuda:"memoryPoolsSupported" attribute:"115"`
	GPUDirectRDMASupported                 bool `json:"gpu_direct_rdma_supported" cuda:"gpuDirectRDMASupported" attribute:"116"`
	GPUDirectRDMAFlushWritesOptions        int  `json:"gpu_direct_rdma_flush_writes_options" cuda:"gpuDirectRDMAFlushWritesOptions" attribute:"117"`
	GPUDirectRDMAWritesOrdering            int  `json:"gpu_direct_rdma_writes_ordering" cuda:"gpuDirectRDMAWritesOrdering" attribute:"118"`
	MemoryPoolSupportedHandleTypes         int  `json:"memory_pool_supported_handle_types" cuda:"memoryPoolSupportedHandleTypes" attribute:"119"`
	DeferredMappingCUDAArraySupported      bool `json:"deferred_mapping_cuda_array_supported" cuda:"deferredMappingCudaArraySupported" attribute:"121"`
	IPCEventSupported                      bool `json:"ipc_event_supported" cuda:"ipcEventSupported" attribute:"125"`
	ClusterLaunch                          bool `json:"cluster_launch" cuda:"clusterLaunch" attribute:"120"`
	UnifiedFunctionPointers                bool `json:"unified_function_pointers" cuda:"unifiedFunctionPointers" attribute:"129"`
	DeviceNUMAConfig                       int  `json:"device_numa_config" cuda:"deviceNumaConfig" attribute:"130"`
	DeviceNUMAID                           int  `json:"device_numa_id" cuda:"deviceNumaId" attribute:"131"`
	MPSEnabled                             bool `json:"mps_enabled" cuda:"mpsEnabled" attribute:"133"`
	HostNUMAID                             int  `json:"host_numa_id" cuda:"hostNumaId" attribute:"134"`
	GPUPCIDeviceID                         int  `json:"gpu_pci_device_id" cuda:"gpuPciDeviceID" attribute:"139"`
	GPUPCISubsystemID                      int  `json:"gpu_pci_subsystem_id" cuda:"gpuPciSubsystemID" attribute:"140"`
	HostNUMAMultinodeIPCSupported          bool `json:"host_numa_multinode_ipc_supported" cuda:"hostNumaMultinodeIpcSupported" attribute:"143"`

	// Missing lists the attributes that the driver does not offer. Their
	// fields are zero, which is then no reading.
	Missing []Attribute `json:"missing,omitempty"`
}

// Properties reads all of the device's properties.
func (d Device) Properties() (Properties, error) {
	var (
		p   Properties
		err error
	)
	if p.Name, err = d.Name(); err != nil {
		return Properties{}, err
	}
	if p.UUID, err = d.UUID(); err != nil {
		return Properties{}, err
	}
	if p.TotalGlobalMem, err = d.TotalMemory(); err != nil {
		return Properties{}, err
	}
	if luid, mask, err := d.LUID(); err == nil {
		p.LUID, p.LUIDDeviceNodeMask = &luid, mask
	} else if !errors.Is(err, ErrNotSupported) && !errors.Is(err, ErrMissingSymbol) {
		return Properties{}, err
	}
	for field, slot := range reflect.ValueOf(&p).Elem().Fields() {
		id, err := strconv.Atoi(field.Tag.Get("attribute"))
		if err != nil {
			continue
		}
		switch value, err := d.Attribute(Attribute(id)); {
		case errors.Is(err, ErrInvalidValue), errors.Is(err, ErrNotSupported):
			p.Missing = append(p.Missing, Attribute(id))
		case err != nil:
			return Properties{}, err
		case slot.Kind() == reflect.Bool:
			slot.SetBool(value != 0)
		default:
			slot.SetInt(int64(value))
		}
	}
	return p, nil
}
