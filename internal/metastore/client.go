package metastore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/ladle-cdc/ladle/internal/certs"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kerberos"
)

const (
	connectTimeout = 5 * time.Second
	// callTimeout is Hive's own. Changing the columns of many partitions takes minutes.
	callTimeout = 10 * time.Minute
)

var (
	// ErrNotFound means that a database or table does not exist.
	ErrNotFound = errors.New("does not exist")
	// ErrExists means that a table to be created is there already.
	ErrExists = errors.New("already exists")
)

// api is the generated client. No struct holds one, because the linker would
// then keep the code of its several hundred calls.
type api = *hms.ThriftHiveMetastoreClient

// Client is one connection to a metastore. It is safe for concurrent use. After
// a transient error, close it and dial again.
type Client struct {
	address string
	user    string
	major   int
	site    site

	warnOfLocks sync.Once

	mu   sync.Mutex
	conn net.Conn
	rpc  thrift.TClient
}

// Dial connects to the first of the metastores that answers.
func Dial(ctx context.Context, cfg Config) (*Client, error) {
	addresses, s, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	var failures error
	for _, address := range addresses {
		c := &Client{address: address, user: userName(), site: s}
		if err = c.connect(ctx, cfg.Login.OrDefault()); err == nil {
			return c, nil
		}
		if failures == nil {
			failures = err
		} else if !strings.Contains(failures.Error(), err.Error()) { // a failed login is the same for all
			failures = fmt.Errorf("%w; %w", failures, err)
		}
	}
	return nil, failures
}

// userName follows Hadoop's rule, so that the table and its files have one owner.
func userName() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	if me, err := user.Current(); err == nil {
		return me.Username
	}
	return "ladle"
}

func (c *Client) connect(ctx context.Context, client *kerberos.Login) error {
	var login *saslLogin
	if c.site.isSecured() {
		var err error
		if login, err = startLogin(client, c.site, c.address); err != nil {
			return err
		}
		c.user = login.user
	}
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var err error
	if c.conn, err = c.dial(limited); err != nil {
		if err = fmt.Errorf("cannot reach the Hive metastore at %s: %w", c.address, err); fault.IsNetwork(err) {
			err = fault.Transient(err)
		}
		return err
	}
	err = c.call(limited, "connect", func(context.Context, api) (err error) {
		var stream io.ReadWriter = c.conn
		if login != nil {
			stream, err = login.finish(c.conn)
		}
		c.speakOver(stream)
		return err
	})
	if err == nil {
		err = c.call(limited, "connect", c.greet)
	}
	if err == nil {
		return nil
	}
	_ = c.Close()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if limited.Err() != nil {
		err = fault.Transient(fmt.Errorf("no answer from the Hive metastore at %s in %s", c.address, connectTimeout))
	}
	switch {
	case !fault.IsTransient(err):
		return err
	case login != nil:
		return fmt.Errorf("%w (is that the port of a metastore with Kerberos, as %s says?)", err, c.site.path)
	case c.demandsSASL(limited):
		return fmt.Errorf("the Hive metastore at %s needs Kerberos; set HIVE_CONF_DIR to the directory of a hive-site.xml "+
			"that has it in hive.metastore.uris, and turns on hive.metastore.sasl.enabled", c.address)
	}
	return fmt.Errorf("%w (is that the metastore's port?)", err)
}

func (c *Client) dial(ctx context.Context) (net.Conn, error) {
	if !c.site.isOn("use.SSL") {
		return new(net.Dialer).DialContext(ctx, "tcp", c.address)
	}
	const store = "hive.metastore.truststore.path"
	roots, err := certs.Trust(c.site.get("truststore.path"), c.site.get("truststore.password"))
	if err != nil {
		return nil, fmt.Errorf("%s in %s: %w", store, c.site.path, err)
	}
	host, _, _ := net.SplitHostPort(c.address)
	conn, err := (&tls.Dialer{Config: (&certs.Client{Roots: roots}).Config(host)}).DialContext(ctx, "tcp", c.address)
	return conn, cmp.Or(certs.Settings{Authority: store, Identity: "a setting that Ladle lacks"}.Refusal(err), err)
}

func (c *Client) speakOver(stream io.ReadWriter) {
	conf := &thrift.TConfiguration{}
	var transport thrift.TTransport = thrift.NewStreamTransportRW(stream)
	if c.site.isOn("thrift.framed.transport.enabled") && !c.site.isSecured() { // SASL has frames of its own
		transport = thrift.NewTFramedTransportConf(transport, conf)
	}
	var protocol thrift.TProtocol = thrift.NewTBinaryProtocolConf(transport, conf)
	if c.site.isOn("thrift.compact.protocol.enabled") {
		protocol = thrift.NewTCompactProtocolConf(transport, conf)
	}
	c.rpc = thrift.NewTStandardClient(protocol, &omitEmpty{TProtocol: protocol})
}

func (c *Client) greet(ctx context.Context, server api) error {
	// The server then makes directories as this user instead of as itself.
	if !c.site.isSecured() {
		if _, err := server.SetUgi(ctx, c.user, []string{}); err != nil {
			return err
		}
	}
	version, err := server.GetVersion(ctx) // Hive 2 and 3 both say "3.0"
	major, _, _ := strings.Cut(version, ".")
	c.major, _ = strconv.Atoi(major)
	return err
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// NeedsInt96 reports whether this Hive reads Parquet timestamps only as INT96.
func (c *Client) NeedsInt96() bool { return c.major < 4 }

// call makes requests, and says in an error what they were for.
func (c *Client) call(ctx context.Context, purpose string, requests func(context.Context, api) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	_ = c.conn.SetDeadline(time.Now().Add(callTimeout)) // on a closed connection, the request fails too
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	// Given a deadline, Thrift would read again after each timeout.
	err := requests(context.WithoutCancel(ctx), hms.NewThriftHiveMetastoreClient(c.rpc))
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	if refusal, ok := errors.AsType[serverError](err); ok {
		return c.explain(purpose, refusal)
	}
	_ = c.Close() // half an answer may be waiting in it
	broken := fault.IsNetwork(err)
	if err = fmt.Errorf("%s: Hive metastore at %s: %w", purpose, c.address, err); broken {
		return fault.Transient(err)
	}
	return err
}

// serverError is any of the exceptions that the metastore declares.
type serverError interface {
	error
	GetMessage() string
}

func (c *Client) explain(purpose string, refusal serverError) error {
	message, _, _ := strings.Cut(refusal.GetMessage(), "\n") // a Java stack trace may follow
	err := fmt.Errorf("%s: the Hive metastore at %s refused: %s", purpose, c.address, message)
	switch any(refusal).(type) {
	case *hms.NoSuchObjectException:
		return fmt.Errorf("%s: it %w", purpose, ErrNotFound)
	case *hms.AlreadyExistsException:
		return fmt.Errorf("%s: it %w", purpose, ErrExists)
	}
	// Trouble behind the metastore has no type of its own, only the name of a Java class.
	for _, passing := range []string{
		"JDODataStoreException", "JDOFatalDataStoreException", "SQLTransient", "SQLTransactionRollbackException",
		"ConnectException", "SafeModeException", "StandbyException",
	} {
		if strings.Contains(message, passing) {
			return fault.Transient(err)
		}
	}
	return err
}
