// Package tdstest is a loopback listener that speaks enough of SQL Server's protocol, MS-TDS, to test
// the real driver's login and decoding. It runs no SQL: a test gives the replies.
package tdstest

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
)

// The types of packets.
const (
	reply    = 0x04
	prelogin = 0x12
)

// Server accepts any login.
type Server struct {
	Address     string
	certificate tls.Certificate

	mu         sync.Mutex
	replies    []scripted
	breakAfter int // bytes of the TLS handshake; negative for never
	reset      bool
	packetSize int
}

type scripted struct{ asked, tokens []byte }

// Start listens until the test ends. It knows the reply to the query that Ladle starts with.
func Start(t testing.TB, certificate tls.Certificate) *Server {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Address: listener.Addr().String(), certificate: certificate, breakAfter: -1}
	s.On("FROM sys.databases", Texts([]string{"shop", "dbo", "1", "1"}))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go s.serve(conn)
		}
	}()
	return s
}

// On gives the reply to each request that contains some SQL. The latest match wins, and any other request just succeeds.
func (s *Server) On(sql string, tokens ...[]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = slices.Insert(s.replies, 0, scripted{UTF16(sql), slices.Concat(tokens...)})
}

// BreakHandshakes closes or resets each connection once it has sent that many bytes of its TLS handshake.
func (s *Server) BreakHandshakes(after int, reset bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.breakAfter, s.reset = after, reset
}

// PacketSize is the one that the last login asked for.
func (s *Server) PacketSize() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.packetSize
}

func (s *Server) serve(conn *net.TCPConn) {
	defer conn.Close()
	stream, err := s.logIn(conn)
	for err == nil {
		var request []byte
		if request, err = receive(stream); err == nil {
			_, err = stream.Write(packet(reply, append(s.answer(request), done(0, 0)...)))
		}
	}
}

func (s *Server) answer(request []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.replies {
		if bytes.Contains(request, r.asked) {
			return slices.Clone(r.tokens)
		}
	}
	return nil
}

func (s *Server) logIn(conn *net.TCPConn) (io.ReadWriter, error) {
	options, err := receive(conn)
	if err != nil {
		return nil, err
	}
	const encryption, endOfOptions = 1, 0xff
	var encrypt byte
	for at := 0; options[at] != endOfOptions; at += 5 {
		if options[at] == encryption {
			encrypt = options[binary.BigEndian.Uint16(options[at+1:])]
		}
	}
	if _, err := conn.Write(packet(reply, []byte{encryption, 0, 6, 0, 1, endOfOptions, encrypt})); err != nil {
		return nil, err
	}

	s.mu.Lock()
	wrapped := &handshakeConn{TCPConn: conn, left: s.breakAfter}
	if s.reset {
		_ = conn.SetLinger(0)
	}
	s.mu.Unlock()
	secured := tls.Server(wrapped, &tls.Config{Certificates: []tls.Certificate{s.certificate}, MaxVersion: tls.VersionTLS12})
	if err := secured.Handshake(); err != nil {
		return nil, err
	}
	wrapped.over = true
	login, err := receive(secured)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.packetSize = int(binary.LittleEndian.Uint32(login[8:]))
	s.mu.Unlock()

	var stream io.ReadWriter = secured
	if encrypt == 0 { // only the login is encrypted
		stream = conn
	}
	loginAck := []byte{0xad, 10, 0, 1, 0x74, 0, 0, 4, 0, 16, 0, 0, 0}
	_, err = stream.Write(packet(reply, append(loginAck, done(0, 0)...)))
	return stream, err
}

// receive joins the packets of one message.
func receive(r io.Reader) ([]byte, error) {
	var message bytes.Buffer
	for header := make([]byte, 8); header[1]&1 == 0; {
		if _, err := io.ReadFull(r, header); err != nil {
			return nil, err
		}
		if _, err := io.CopyN(&message, r, int64(binary.BigEndian.Uint16(header[2:]))-8); err != nil {
			return nil, err
		}
	}
	return message.Bytes(), nil
}

func packet(kind byte, payload []byte) []byte {
	size := len(payload) + 8
	return append([]byte{kind, 1, byte(size >> 8), byte(size), 0, 0, 1, 0}, payload...)
}

// handshakeConn carries the TLS handshake in packets of TDS.
type handshakeConn struct {
	*net.TCPConn
	over     bool
	left     int // bytes until it breaks, unless negative
	received bytes.Buffer
}

func (c *handshakeConn) Read(p []byte) (int, error) {
	if c.over {
		return c.TCPConn.Read(p)
	}
	if c.received.Len() == 0 {
		message, err := receive(c.TCPConn)
		if err != nil {
			return 0, err
		}
		c.received.Write(message)
	}
	return c.received.Read(p)
}

func (c *handshakeConn) Write(p []byte) (int, error) {
	if c.over {
		return c.TCPConn.Write(p)
	}
	whole := packet(prelogin, p)
	if c.left >= 0 && c.left < len(whole) {
		_, _ = c.TCPConn.Write(whole[:c.left])
		_ = c.Close()
		return 0, net.ErrClosed
	}
	c.left -= len(whole)
	_, err := c.TCPConn.Write(whole)
	return len(p), err
}
