package trace

import (
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpusql/gpusql/internal/snapshot"
)

// Collector takes what a job's processes send.
type Collector struct {
	listener *net.UnixListener
	packets  chan packet
	readers  sync.WaitGroup
	accepted chan struct{} // closed when no more will be
	done     chan struct{}
	ledger   *ledger

	mu    sync.Mutex
	conns map[*net.UnixConn]int64 // with their PIDs
}

// packet is what a process has sent. Without data, it has ended.
type packet struct {
	from *process
	data []byte
}

// Collect starts to serve the socket that Listen gave. keep, unless it is nil, is given the rows twice a second.
func Collect(socket *os.File, keep func(map[string]snapshot.Recording)) (*Collector, error) {
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	const mostWaiting = (64 << 20) / packetBytes
	c := &Collector{
		listener: listener.(*net.UnixListener), packets: make(chan packet, mostWaiting), ledger: newLedger(keep, MostRecords),
		accepted: make(chan struct{}), done: make(chan struct{}), conns: map[*net.UnixConn]int64{},
	}
	go c.accept()
	go c.digest()
	return c, nil
}

func (c *Collector) accept() {
	defer close(c.accepted)
	for {
		conn, err := c.listener.AcceptUnix()
		if err != nil {
			return
		}
		peer := &unix.Ucred{}
		if raw, _ := conn.SyscallConn(); raw != nil {
			_ = raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
		}
		if own := uint32(os.Geteuid()); err != nil || peer.Uid != own && peer.Uid != 0 && own != 0 { // anyone can connect
			_ = conn.Close()
			continue
		}
		c.mu.Lock()
		c.conns[conn] = int64(peer.Pid)
		c.mu.Unlock()
		c.readers.Go(func() { c.read(conn, newProcess(int64(peer.Pid))) })
	}
}

func (c *Collector) read(conn *net.UnixConn, from *process) {
	buffer := make([]byte, packetBytes)
	for !c.ledger.full.Load() { // closing the socket stops the process's tracing
		n, err := conn.Read(buffer)
		if err != nil || n == 0 {
			break
		}
		c.packets <- packet{from, append([]byte(nil), buffer[:n]...)}
	}
	c.mu.Lock()
	delete(c.conns, conn)
	c.mu.Unlock()
	_ = conn.Close()
	c.packets <- packet{from: from}
}

func (c *Collector) digest() {
	defer close(c.done)
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for c.ledger.flush(true); ; {
		select {
		case <-ticker.C:
			c.ledger.flush(false)
		case p, open := <-c.packets:
			if !open {
				return
			}
			c.ledger.take(p.from, p.data)
		}
	}
}

// Finish takes what has been sent, and sums it up. ran is how long the job took.
// A process that outlives the job is not traced any further.
func (c *Collector) Finish(w Window, ran time.Duration) Summary {
	_ = c.listener.SetDeadline(time.Now().Add(20 * time.Millisecond))
	<-c.accepted
	_ = c.listener.Close()
	var running []int64
	c.mu.Lock()
	for conn, pid := range c.conns {
		if isOpen(conn) {
			running = append(running, pid)
		}
		_ = conn.CloseRead() // what is queued can still be read
	}
	c.mu.Unlock()
	c.readers.Wait()
	close(c.packets)
	<-c.done
	switch {
	case c.ledger.Processes == 0:
		c.ledger.noteGap("nothing was traced, since no process started CUDA with the tracer in reach")
	case ran < w.After:
		c.ledger.noteGap("nothing was traced, since the job ended before the %v of --trace-after", w.After)
	case len(running) > 0 && (w.Length == 0 || ran < w.After+w.Length):
		c.ledger.noteGap("process %d outlived the job, and its later work is missing", slices.Min(running))
	}
	c.ledger.end(w)
	return c.ledger.Summary
}

// KeepFailure records a trace that could not be started, so that its run does not pass for one that had none.
func KeepFailure(keep func(map[string]snapshot.Recording), cause string) {
	l := newLedger(keep, MostRecords)
	l.noteGap("nothing was traced, since %s", cause)
	l.end(Window{})
}

// isOpen reports whether the other end is still there.
func isOpen(conn *net.UnixConn) (open bool) {
	if raw, _ := conn.SyscallConn(); raw != nil {
		_ = raw.Control(func(fd uintptr) {
			hungUp, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
			open = hungUp <= 0 // a signal interrupts it only if there is nothing to report
		})
	}
	return open
}
