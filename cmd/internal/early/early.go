// Package early starts the worker, and the worker the driver, before the Go
// runtime is up in either. Starting two runtimes and then a driver one after
// another is slower than nvidia-smi; side by side, only the driver counts.
//
// It acts only on a command line that is sure to need a library, such as
// "SELECT ... FROM gpus". Any other waits until a statement asks.
package early

// #cgo LDFLAGS: -ldl -lpthread
// extern int gpusql_early_socket, gpusql_early_pid;
import "C"

// Worker hands over the socket and the PID of the worker that was started early,
// if there is one and nobody has taken it yet.
func Worker() (socket, pid int, ok bool) {
	socket, C.gpusql_early_socket = int(C.gpusql_early_socket), -1
	return socket, int(C.gpusql_early_pid), socket >= 0
}
