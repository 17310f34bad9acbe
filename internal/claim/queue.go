package claim

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Ticket is a place in the queue of those who wait for GPUs. It is a name too, so it also ends with its holder.
type Ticket struct {
	Claim
	name string
}

// Queue takes the last place.
func Queue() (Ticket, error) {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		return Ticket{}, err
	}
	name := fmt.Sprintf("queue/%020d-%d", now.Nano(), os.Getpid())
	c, err := withSocket(name, unix.Bind)
	return Ticket{c, name}, err
}

// Ahead counts those who have waited for longer. It is 0 if the kernel's list of sockets cannot be read.
func (t Ticket) Ahead() (count int) {
	sockets, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(sockets)) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " "+prefix)
		if strings.HasPrefix(name, "queue/") && name < t.name {
			count++
		}
	}
	return count
}
