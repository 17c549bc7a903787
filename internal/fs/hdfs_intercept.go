package fs

import (
	"bytes"
	"context"
	"net"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/kerberos"
	"github.com/ladle-cdc/ladle/internal/typed"
)

// The library has no options for some fields of the NameNode's protocol, such as
// the DataNodes to exclude. So its dial function returns a connection that edits
// those calls. To tell whose call it is, the caller gives the library an alias in
// place of the path.

// interceptedMethods each have a path, in the field src.
var interceptedMethods = []string{"create", "addBlock", "abandonBlock", "complete", "getFileInfo", "getBlockLocations"}

// call is one request to the NameNode. An interceptor may set the first group of fields.
type call struct {
	method     string
	request    message
	edit       func(response message) // changes a successful response
	substitute message                // what the library gets in place of a successful response
	local      bool                   // the request is not sent, and substitute answers it

	response  message
	exception *remoteError
}

// aliases holds an interceptor for each alias. No alias is a path, since none starts with a slash.
type aliases struct {
	last         atomic.Int64
	interceptors typed.Map[string, func(*call)]
}

// add returns a new alias. The interceptor runs on the goroutine that calls the
// library, and runs again if the call goes on to another NameNode.
func (a *aliases) add(interceptor func(*call)) string {
	alias := "alias-" + strconv.FormatInt(a.last.Add(1), 10)
	a.interceptors.Store(alias, interceptor)
	return alias
}

func (a *aliases) remove(alias string) { a.interceptors.Delete(alias) }

// intercept reports whether the call has an interceptor.
func (a *aliases) intercept(c *call) bool {
	if interceptor, ok := a.interceptors.Load(c.request.get("src").String()); ok {
		interceptor(c)
		return true
	}
	if c.method == "getBlockLocations" {
		c.edit = listInternalBlocks
		return true
	}
	return false
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func (a *aliases) wrap(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &interceptedConn{Conn: conn, aliases: a, handshake: 2}, nil
	}
}

// interceptedConn relies on the library to write each request whole, and to read its response before the next.
type interceptedConn struct {
	net.Conn
	aliases   *aliases
	handshake int          // writes that come before the first request
	pending   *call        // its response has yet to be edited
	edited    bytes.Buffer // a response that the library has yet to read
}

func (c *interceptedConn) Write(p []byte) (int, error) {
	if c.handshake > 0 {
		c.handshake--
		return c.Conn.Write(p)
	}
	const lengthPrefix = 4
	packet := bytes.NewReader(p[lengthPrefix:])
	envelope, header := newMessage("common.RpcRequestHeaderProto"), newMessage("common.RequestHeaderProto")
	for _, part := range []message{envelope, header} {
		if err := unmarshalPart(packet, part); err != nil {
			return 0, err
		}
	}
	method := header.get("methodName").String()
	if !slices.Contains(interceptedMethods, method) {
		return c.Conn.Write(p)
	}
	next := &call{method: method, request: newRequest(method)}
	if err := unmarshalPart(packet, next.request); err != nil {
		return 0, err
	}
	if !c.aliases.intercept(next) {
		return c.Conn.Write(p)
	}
	if next.local {
		success := newMessage("common.RpcResponseHeaderProto").with("callId", uint32(envelope.get("callId").Int())).with("status", rpcSuccess)
		return len(p), c.respond(success, next.substitute)
	}
	frame, err := marshalFrame(envelope, header.with("methodName", next.method), next.request)
	if err == nil {
		c.pending = next
		_, err = c.Conn.Write(frame)
	}
	return len(p), err
}

func (c *interceptedConn) Read(p []byte) (int, error) {
	if sent := c.pending; sent != nil {
		c.pending = nil
		if err := c.receive(sent); err != nil {
			return 0, err
		}
	}
	if c.edited.Len() > 0 {
		return c.edited.Read(p)
	}
	return c.Conn.Read(p)
}

func (c *interceptedConn) receive(sent *call) error {
	response := newResponse(sent.method)
	header, exception, err := receiveResponse(c.Conn, response)
	if err != nil {
		return err
	}
	if exception != nil {
		sent.exception = exception
		return c.respond(header)
	}
	if sent.edit != nil {
		sent.edit(response)
	}
	sent.response = response
	if sent.substitute.Message != nil {
		return c.respond(header, sent.substitute)
	}
	return c.respond(header, response)
}

func (c *interceptedConn) respond(parts ...message) error {
	frame, err := marshalFrame(parts...)
	c.edited.Write(frame)
	return err
}

// receiveResponse reads a packet from a NameNode, and fills in response unless the packet holds an exception.
func receiveResponse(conn net.Conn, response message) (header message, _ *remoteError, _ error) {
	frame, err := kerberos.ReadFrame(conn)
	if err != nil {
		return header, nil, err
	}
	packet, header := bytes.NewReader(frame), newMessage("common.RpcResponseHeaderProto")
	if err := unmarshalPart(packet, header); err != nil {
		return header, nil, err
	}
	if header.get("status").Enum() != rpcSuccess {
		return header, &remoteError{header.get("exceptionClassName").String(), header.get("errorMsg").String()}, nil
	}
	return header, nil, unmarshalPart(packet, response)
}
