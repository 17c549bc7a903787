package fs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/colinmarc/hdfs/v2/hadoopconf"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kerberos"
)

// The states of Hadoop's RpcSaslProto.
const (
	saslSuccess protoreflect.EnumNumber = iota
	saslNegotiate
	saslInitiate
	saslChallenge
	saslResponse
	saslWrap
)

// saslGreeting opens a connection: the RPC version, a class of service, and SASL.
const saslGreeting = "hrpc\x09\x00\xdf"

// nameNodeLogin logs in to each NameNode before the library gets the connection,
// which it takes for a plain one. The library's own Kerberos sends requests in the
// clear whatever hadoop.rpc.protection says, and keeps its first ticket cache for ever.
type nameNodeLogin struct {
	client    *kerberos.Login
	dialer    *watchfulDialer
	principal string // perhaps with _HOST
	layers    []kerberos.Protection
	failure   atomic.Pointer[error] // the last, of which the library keeps only the text
}

func newNameNodeLogin(conf hadoopconf.HadoopConf, client *kerberos.Login, dialer *watchfulDialer) (_ *nameNodeLogin, err error) {
	login := &nameNodeLogin{client: client, dialer: dialer, principal: conf["dfs.namenode.kerberos.principal"]}
	if login.principal == "" {
		return nil, errors.New("hadoop.security.authentication is kerberos, but dfs.namenode.kerberos.principal is not set; " +
			"put the cluster's hdfs-site.xml beside core-site.xml")
	}
	login.layers, err = kerberos.Layers(conf["hadoop.rpc.protection"])
	return login, err
}

// causeOf returns the failed login that an error of the library tells of, if any.
func (l *nameNodeLogin) causeOf(err error) error {
	if l == nil {
		return nil
	}
	if failure := l.failure.Load(); failure != nil && strings.Contains(err.Error(), (*failure).Error()) {
		return *failure
	}
	return nil
}

func (l *nameNodeLogin) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := l.dialer.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	secured := &securedConn{Conn: conn, stream: conn, greeting: len(saslGreeting)}
	if err := l.logIn(secured, address); err != nil {
		_ = conn.Close()
		if !fault.IsNetwork(err) {
			l.failure.Store(&err)
		}
		return nil, err
	}
	return secured, nil
}

func (l *nameNodeLogin) logIn(conn *securedConn, address string) error {
	methods, err := negotiate(conn.Conn)
	if err != nil {
		return err
	}
	method, ok := methods["KERBEROS"]
	if !ok {
		return fmt.Errorf("the NameNode at %s does not use Kerberos, and hadoop.security.authentication asks for it; "+
			"set HADOOP_CONF_DIR to that cluster's configuration", address)
	}
	session, token, err := l.client.Start(kerberos.ServiceAt(l.principal, address), l.layers...)
	if err != nil {
		return err
	}
	request := saslMessage(saslInitiate)
	request.Mutable(request.field("auths")).List().Append(method)
	for done := false; ; request = saslMessage(saslResponse) {
		reply, err := exchangeSASL(conn.Conn, request.with("token", token))
		if refused, ok := errors.AsType[refusal](err); ok {
			return session.Refused(refused.Error())
		} else if err != nil {
			return err
		}
		if done {
			break
		}
		if done, token, err = session.Challenge(reply.get("token").Bytes()); err != nil {
			return err
		}
	}
	if session.Layer() != kerberos.Authentication {
		conn.stream = session.Stream(func(token []byte) error {
			return sendSASL(conn.Conn, saslMessage(saslWrap).with("token", token))
		}, func() ([]byte, error) {
			reply, err := receiveSASL(conn.Conn)
			return reply.get("token").Bytes(), err
		})
	}
	return nil
}

// negotiate returns the ways to log in that a NameNode offers. One without security offers none.
func negotiate(conn net.Conn) (map[string]protoreflect.Value, error) {
	if _, err := io.WriteString(conn, saslGreeting); err != nil {
		return nil, err
	}
	reply, err := exchangeSASL(conn, saslMessage(saslNegotiate))
	methods := map[string]protoreflect.Value{}
	for i, offers := 0, reply.get("auths").List(); i < offers.Len(); i++ {
		methods[message{offers.Get(i).Message()}.get("method").String()] = offers.Get(i)
	}
	return methods, err
}

// demandsKerberos asks why a plain connection failed, which the library cannot tell.
func demandsKerberos(dialer *watchfulDialer, addresses []string) bool {
	return slices.ContainsFunc(addresses, func(address string) bool {
		conn, err := dialer.dial(context.Background(), "tcp", address)
		if err != nil {
			return false
		}
		defer conn.Close()
		methods, _ := negotiate(conn)
		return methods["KERBEROS"].IsValid()
	})
}

func saslMessage(state protoreflect.EnumNumber) message {
	return newMessage("common.RpcSaslProto").with("state", state)
}

func exchangeSASL(conn net.Conn, request message) (message, error) {
	if err := sendSASL(conn, request); err != nil {
		return saslMessage(saslSuccess), err
	}
	return receiveSASL(conn)
}

func sendSASL(conn net.Conn, request message) error {
	const protocolBuffers, finalPacket, saslCall = protoreflect.EnumNumber(2), protoreflect.EnumNumber(0), int32(-33)
	header := newMessage("common.RpcRequestHeaderProto").
		with("rpcKind", protocolBuffers).with("rpcOp", finalPacket).with("callId", saslCall).with("clientId", []byte{})
	frame, err := marshalFrame(header, request)
	if err == nil {
		_, err = conn.Write(frame)
	}
	return err
}

func receiveSASL(conn net.Conn) (message, error) {
	reply := newMessage("common.RpcSaslProto")
	_, remote, err := receiveResponse(conn, reply)
	if remote == nil {
		return reply, err
	}
	transient, err := explainException(remote)
	if transient {
		return reply, fault.Transient(err)
	}
	return reply, refusal{err}
}

// securedConn is a connection that has logged in.
type securedConn struct {
	net.Conn
	stream   io.ReadWriter
	greeting int // bytes of the library's own greeting that are yet to be dropped
}

func (c *securedConn) Read(p []byte) (int, error) { return c.stream.Read(p) }

func (c *securedConn) Write(p []byte) (int, error) {
	dropped := min(c.greeting, len(p))
	c.greeting -= dropped
	n, err := c.stream.Write(p[dropped:])
	return dropped + n, err
}
