package kafka

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ladle-cdc/ladle/internal/certs"
	"github.com/ladle-cdc/ladle/internal/fault"
)

// Config says how to reach a cluster.
type Config struct {
	Brokers []string      // HOST:PORT of some of its brokers
	TLS     *certs.Client `json:"-"` // nil for none
	Login   *Login        `json:"-"` // nil for none

	// SchemaRegistry is the cluster's, or nil. Only package registry talks to it.
	SchemaRegistry *sr.Client

	// Shared is the process's. With nil, the client shares nothing with any other.
	Shared *Shared `json:"-"`
}

func (c Config) String() string { return strings.Join(c.Brokers, ",") }

// Validate finds the mistakes that show without asking a server.
func (c Config) Validate() error {
	if len(c.Brokers) == 0 {
		return fault.Usagef("no Kafka broker is named; give --brokers HOST:PORT")
	}
	for _, broker := range c.Brokers {
		if strings.ContainsAny(broker, "@/") { // not echoed, as a URL may hold a password
			return fault.Usagef("--brokers takes HOST:PORT, such as kafka:9092, and not a URL")
		}
		_, port, err := net.SplitHostPort(broker)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
			return fault.Usagef("--brokers %q is not HOST:PORT, such as kafka:9092", broker)
		}
	}
	return nil
}

// Client talks to one cluster. Any goroutine may use it.
type Client struct {
	*pool
	config  Config
	shared  *Shared
	closing sync.Once

	mu           sync.Mutex
	leaders      map[[16]byte][]leader // by topic id; forgotten after a failure
	epochs       map[[16]byte][]int32  // by topic id: each partition's highest leader epoch
	coordinators map[string]string     // by transactional id
}

// NewClient does no I/O.
func NewClient(config Config) *Client {
	shared := config.Shared
	if shared == nil {
		shared = NewShared()
	}
	return &Client{
		pool: shared.joinPool(config), config: config, shared: shared,
		leaders: map[[16]byte][]leader{}, epochs: map[[16]byte][]int32{}, coordinators: map[string]string{},
	}
}

// SchemaRegistry is that of the Config.
func (c *Client) SchemaRegistry() *sr.Client { return c.config.SchemaRegistry }

// Close ends the connections, unless other clients share them.
func (c *Client) Close() { c.closing.Do(func() { c.shared.leavePool(c.pool) }) }

// refusal is an error code from a broker.
type refusal struct {
	code   kafkago.Error
	detail string
}

func (r refusal) Error() string {
	text := strings.TrimSuffix(fmt.Sprintf("Kafka answered %q (code %d): %s", r.code.Title(), int(r.code), r.detail), ": ")
	if acl := neededACLs[r.code]; acl != "" {
		return strings.TrimSuffix(text, ".") + "; an ACL is missing: " + acl
	}
	return text
}

var neededACLs = map[kafkago.Error]string{
	kafkago.TopicAuthorizationFailed:           "a source needs Create, Read, Write and DescribeConfigs on this topic (and Delete for a reset), and a sink Read and DescribeConfigs",
	kafkago.GroupAuthorizationFailed:           "Ladle needs Read on this group",
	kafkago.TransactionalIDAuthorizationFailed: "a source needs Write on this transactional id",
	kafkago.ClusterAuthorizationFailed:         "see docs/security.md for those that Ladle needs",
}

func (r refusal) Unwrap() error { return r.code }

// refused turns a response's code and message into an error, or nil.
func refused(code int16, detail string) error {
	if code == 0 {
		return nil
	}
	return refusal{kafkago.Error(code), detail}
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
