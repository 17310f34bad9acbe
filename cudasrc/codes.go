package cudasrc

// codeNames has every CUresult of CUDA 13.2, without CUDA_ERROR_. A test holds it against cuda.h.
var codeNames = map[Code]string{
	1: "INVALID_VALUE", 2: "OUT_OF_MEMORY", 3: "NOT_INITIALIZED", 4: "DEINITIALIZED", 5: "PROFILER_DISABLED",
	6: "PROFILER_NOT_INITIALIZED", 7: "PROFILER_ALREADY_STARTED", 8: "PROFILER_ALREADY_STOPPED",
	34: "STUB_LIBRARY", 36: "CALL_REQUIRES_NEWER_DRIVER", 46: "DEVICE_UNAVAILABLE", 100: "NO_DEVICE",
	101: "INVALID_DEVICE", 102: "DEVICE_NOT_LICENSED", 200: "INVALID_IMAGE", 201: "INVALID_CONTEXT",
	202: "CONTEXT_ALREADY_CURRENT", 205: "MAP_FAILED", 206: "UNMAP_FAILED", 207: "ARRAY_IS_MAPPED",
	208: "ALREADY_MAPPED", 209: "NO_BINARY_FOR_GPU", 210: "ALREADY_ACQUIRED", 211: "NOT_MAPPED",
	212: "NOT_MAPPED_AS_ARRAY", 213: "NOT_MAPPED_AS_POINTER", 214: "ECC_UNCORRECTABLE", 215: "UNSUPPORTED_LIMIT",
	216: "CONTEXT_ALREADY_IN_USE", 217: "PEER_ACCESS_UNSUPPORTED", 218: "INVALID_PTX",
	219: "INVALID_GRAPHICS_CONTEXT", 220: "NVLINK_UNCORRECTABLE", 221: "JIT_COMPILER_NOT_FOUND",
	222: "UNSUPPORTED_PTX_VERSION", 223: "JIT_COMPILATION_DISABLED", 224: "UNSUPPORTED_EXEC_AFFINITY",
	225: "UNSUPPORTED_DEVSIDE_SYNC", 226: "CONTAINED", 300: "INVALID_SOURCE", 301: "FILE_NOT_FOUND",
	302: "SHARED_OBJECT_SYMBOL_NOT_FOUND", 303: "SHARED_OBJECT_INIT_FAILED", 304: "OPERATING_SYSTEM",
	400: "INVALID_HANDLE", 401: "ILLEGAL_STATE", 402: "LOSSY_QUERY", 500: "NOT_FOUND", 600: "NOT_READY",
	700: "ILLEGAL_ADDRESS", 701: "LAUNCH_OUT_OF_RESOURCES", 702: "LAUNCH_TIMEOUT",
	703: "LAUNCH_INCOMPATIBLE_TEXTURING", 704: "PEER_ACCESS_ALREADY_ENABLED", 705: "PEER_ACCESS_NOT_ENABLED",
	708: "PRIMARY_CONTEXT_ACTIVE", 709: "CONTEXT_IS_DESTROYED", 710: "ASSERT", 711: "TOO_MANY_PEERS",
	712: "HOST_MEMORY_ALREADY_REGISTERED", 713: "HOST_MEMORY_NOT_REGISTERED", 714: "HARDWARE_STACK_ERROR",
	715: "ILLEGAL_INSTRUCTION", 716: "MISALIGNED_ADDRESS", 717: "INVALID_ADDRESS_SPACE", 718: "INVALID_PC",
	719: "LAUNCH_FAILED", 720: "COOPERATIVE_LAUNCH_TOO_LARGE", 721: "TENSOR_MEMORY_LEAK", 800: "NOT_PERMITTED",
	801: "NOT_SUPPORTED", 802: "SYSTEM_NOT_READY", 803: "SYSTEM_DRIVER_MISMATCH",
	804: "COMPAT_NOT_SUPPORTED_ON_DEVICE", 805: "MPS_CONNECTION_FAILED", 806: "MPS_RPC_FAILURE",
	807: "MPS_SERVER_NOT_READY", 808: "MPS_MAX_CLIENTS_REACHED", 809: "MPS_MAX_CONNECTIONS_REACHED",
	810: "MPS_CLIENT_TERMINATED", 811: "CDP_NOT_SUPPORTED", 812: "CDP_VERSION_MISMATCH",
	900: "STREAM_CAPTURE_UNSUPPORTED", 901: "STREAM_CAPTURE_INVALIDATED", 902: "STREAM_CAPTURE_MERGE",
	903: "STREAM_CAPTURE_UNMATCHED", 904: "STREAM_CAPTURE_UNJOINED", 905: "STREAM_CAPTURE_ISOLATION",
	906: "STREAM_CAPTURE_IMPLICIT", 907: "CAPTURED_EVENT", 908: "STREAM_CAPTURE_WRONG_THREAD", 909: "TIMEOUT",
	910: "GRAPH_EXEC_UPDATE_FAILURE", 911: "EXTERNAL_DEVICE", 912: "INVALID_CLUSTER_SIZE",
	913: "FUNCTION_NOT_LOADED", 914: "INVALID_RESOURCE_TYPE", 915: "INVALID_RESOURCE_CONFIGURATION",
	916: "KEY_ROTATION", 917: "STREAM_DETACHED", 999: "UNKNOWN",
}

// cure returns what usually mends an error. Most codes are a program's own
// mistake, and their names say all that we know.
func (c Code) cure() string {
	const mismatch = "Driver version mismatch between the library and the kernel module, usual after an upgrade: reboot"
	switch c {
	case 2:
		return "Free some memory, or raise the address-space limit (ulimit -v)"
	case ErrNotInitialized:
		return "CUDA cannot be used in a process forked after it started; otherwise check nvidia-smi"
	case 4:
		return "The driver is shutting down in this process"
	case ErrStubLibrary:
		return "This is the CUDA toolkit's stub library, not a driver: take its folder off LD_LIBRARY_PATH"
	case 36:
		return "Upgrade the driver"
	case 46:
		return "Another process holds the GPU exclusively, or its compute mode prohibits use"
	case ErrNoDevice:
		return "Check CUDA_VISIBLE_DEVICES"
	case ErrInvalidDevice:
		return "Check the ordinal, and that CUDA_VISIBLE_DEVICES names no device twice"
	case 102:
		return "This vGPU has no valid licence: check nvidia-gridd and the licence server"
	case 214:
		return "The GPU's memory has an error that could not be corrected: reset the GPU"
	case 220:
		return "An NVLink has an error that could not be corrected: reset the GPUs at both ends"
	case 226:
		return "The GPU has contained a fault in this process's work: start the process again"
	case 304, 800:
		return "Check that this process may open /dev/nvidia*"
	case 708:
		return "Set the flags before the context is created"
	case ErrSystemNotReady:
		return "Start the fabric manager (systemctl start nvidia-fabricmanager); " +
			"where the switches are outside the machine, as with GB200, see fabric_state in gpus"
	case ErrDriverMismatch:
		return mismatch
	case 804:
		return mismatch + ", or take the cuda-compat folder off the library path"
	case 805:
		return "The MPS daemon cannot be reached: start nvidia-cuda-mps-control, or check CUDA_MPS_PIPE_DIRECTORY"
	case 806:
		return "The MPS server broke off a request: read its log, and restart it"
	case 807:
		return "The MPS server is recovering from a fault: try again shortly"
	case 808:
		return "The MPS server has no room for another client: wait for one to end"
	case 809:
		return "The MPS server has no connections left: lower CUDA_DEVICE_MAX_CONNECTIONS, or run fewer clients"
	case 810:
		return "The MPS server has ended this client: start the process again"
	case ErrUnknown:
		return "After a suspend, reload nvidia_uvm (rmmod nvidia_uvm; modprobe nvidia_uvm); otherwise look for Xid in dmesg"
	default:
		return ""
	}
}
