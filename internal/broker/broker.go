// Package broker is a one-node server of Kafka's protocol, for trials and tests.
//
// Invariant: a transaction that was open when the process was killed stays
// aborted, and hides no later record. See TestKilledWithOpenTransaction.
//
// Invariant: whenever the process is killed, a transaction is read whole or not at
// all. Otherwise rows and their position would part. See TestKilledAtEachWrite.
package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Broker is a running broker.
type Broker struct {
	dir     string
	cluster *kfake.Cluster
	commits *commitLog
	lock    *flock.Flock
	closing sync.Once
}

const (
	lockFile = "ladle.lock"
	// runningFile holds the address, and is left behind by a broker that was killed.
	runningFile  = "ladle.running"
	anyPort      = "127.0.0.1:0"
	segmentBytes = "log.segment.bytes"
)

var errInUse = errors.New("another broker is using")

// Start serves the topics kept in dir, which it creates if need be. An empty
// listen address picks a free port on loopback.
func Start(dir, listen string) (_ *Broker, err error) {
	listen = cmp.Or(listen, anyPort)
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, fault.Usagef("--listen %q is not HOST:PORT, such as 127.0.0.1:9092", listen)
	}
	if dir == "" {
		return nil, fault.Usagef("the broker needs a directory for its topics; give --data")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("the broker's --data: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the broker's --data: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("%w %s; stop it, or give another --data", errInUse, dir)
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()
	if err := replaceSharedClusterID(dir); err != nil {
		return nil, fmt.Errorf("load the broker's data in %s: %w", dir, err)
	}
	running := filepath.Join(dir, runningFile)
	if _, err := os.Stat(running); err == nil {
		if err := recoverTransactions(dir); err != nil {
			return nil, fmt.Errorf("recover the broker's data in %s: %w", dir, err)
		}
	}
	// Loading already changes the directory, so a kill from here on needs recovery.
	if err := os.WriteFile(running, nil, 0o600); err != nil {
		return nil, err
	}
	commits, err := openCommitLog(dir)
	if err != nil {
		return nil, err
	}
	// There is no logging in, so other machines are let in only by naming an address.
	cluster, err := serve(dir, net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), commits)
	if err != nil {
		return nil, errors.Join(err, commits.file.Close())
	}
	if err := os.WriteFile(running, []byte(cluster.ListenAddrs()[0]), 0o600); err != nil {
		cluster.Close()
		return nil, errors.Join(err, commits.file.Close())
	}
	return &Broker{dir: dir, cluster: cluster, commits: commits, lock: lock}, nil
}

// serve takes a nil commit log where no client commits.
func serve(dir, listen string, commits *commitLog) (*kfake.Cluster, error) {
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("%w; give another --listen", err)
	}
	ready := make(chan struct{})
	defer close(ready)
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1), kfake.DataDir(dir), kfake.ClusterID(newClusterID()), // unless the directory has one
		kfake.ListenFn(func(string, string) (net.Listener, error) { return delayedListener{listener, ready}, nil }),
		kfake.BrokerConfigs(map[string]string{
			// Its compaction ignores min.compaction.lag.ms, so it is put off for a century.
			"log.cleaner.backoff.ms": "3153600000000",
			segmentBytes:             "104857600", // kfake's default, which recovery changes
		}),
	)
	if err != nil {
		listener.Close()
		return nil, fmt.Errorf("load the broker's data in %s: %w", dir, err)
	}
	if commits != nil {
		commits.attach(cluster)
	}
	return cluster, nil
}

// delayedListener accepts no client until ready is closed.
type delayedListener struct {
	net.Listener
	ready <-chan struct{}
}

func (l delayedListener) Accept() (net.Conn, error) {
	<-l.ready
	return l.Listener.Accept()
}

// Addr is the HOST:PORT to give to --brokers.
func (b *Broker) Addr() string { return b.cluster.ListenAddrs()[0] }

// Close stops serving and saves the state.
func (b *Broker) Close() (err error) {
	b.closing.Do(func() {
		b.cluster.Close()
		err = errors.Join(b.commits.file.Close(), os.Remove(filepath.Join(b.dir, runningFile)), b.lock.Close())
	})
	return err
}
