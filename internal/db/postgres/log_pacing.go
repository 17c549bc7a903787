package postgres

import (
	"bufio"
	"io"
	"net"
	"runtime"
	"sync/atomic"
	"time"
)

const smallRead = 32 << 10

// pacedConn lies beneath TLS, which would otherwise read each message by itself.
type pacedConn struct {
	net.Conn
	reader *bufio.Reader
}

func newPacedConn(socket net.Conn, lag *atomic.Int64) *pacedConn {
	peer, isTCP := socket.RemoteAddr().(*net.TCPAddr)
	paced := &pacedReader{source: socket, lag: lag, roomy: isTCP && peer.IP.IsLoopback() && runtime.GOOS == "linux"}
	return &pacedConn{socket, bufio.NewReaderSize(paced, 2*smallRead)}
}

func (c *pacedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// pacedReader lets messages gather while the stream is behind. The server sends
// each by itself, and a reader that keeps up with it would wake for each.
type pacedReader struct {
	source io.Reader
	lag    *atomic.Int64
	// roomy means that the kernel buffers megabytes for the sender, as Linux does on loopback.
	roomy  bool
	little bool // the last read emptied the socket, and found little
}

func (r *pacedReader) Read(p []byte) (int, error) {
	if r.little {
		time.Sleep(r.pause())
	}
	n, err := r.source.Read(p)
	r.little = n > 0 && n < smallRead
	return n, err
}

func (r *pacedReader) pause() time.Duration {
	switch lag := time.Duration(r.lag.Load()); {
	case lag > 500*time.Millisecond && r.roomy:
		// The receive window fills, and the kernel then joins messages into large
		// packets, which saves both sides most of their time in it. With smaller buffers the sender would stall.
		return 30 * time.Millisecond
	case lag > 50*time.Millisecond:
		return time.Millisecond
	}
	return 0
}
