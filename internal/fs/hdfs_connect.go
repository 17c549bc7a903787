package fs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/ladle-cdc/ladle/internal/kerberos"
)

const (
	connectTimeout = 5 * time.Second // to connect, and for a NameNode's first answer
	silenceTimeout = time.Minute     // for any later read or write to make progress
)

func connectHDFS(ctx context.Context, conf hadoopconf.HadoopConf, login *kerberos.Login, authority string, addresses []string) (*cluster, error) {
	options := hdfs.ClientOptionsFromConf(conf)
	options.Addresses = addresses
	dialer := new(watchfulDialer)
	dialer.silence.Store(int64(connectTimeout))

	c := &cluster{authority: authority, nameNodes: strings.Join(addresses, ", "), umask: 0o022}
	c.dataNodes = newDataNodes(options.UseDatanodeHostname)
	options.NamenodeDialFunc, options.DatanodeDialFunc = c.aliases.wrap(dialer.dial), c.dataNodes.dial
	var err error
	if options.KerberosClient != nil {
		if c.login, err = newNameNodeLogin(conf, login, dialer); err != nil {
			return nil, err
		}
		if options.User, err = login.Principal(); err != nil {
			return nil, err
		}
		c.user, options.KerberosClient, options.NamenodeDialFunc = kerberos.ShortName(options.User), nil, c.aliases.wrap(c.login.dial)
	} else {
		if c.user, err = plainUser(); err != nil {
			return nil, err
		}
		options.User = c.user
	}

	connected := make(chan error, 1)
	go func() {
		err := c.connect(options)
		if err != nil && c.login == nil && !strings.Contains(err.Error(), "timeout") && demandsKerberos(dialer, addresses) {
			err = refusal{errors.New("this HDFS needs Kerberos; set HADOOP_CONF_DIR to the directory of its core-site.xml and hdfs-site.xml")}
		}
		connected <- err
	}()
	select {
	case err := <-connected:
		if err != nil {
			return nil, c.explain("connect to", "", err)
		}
	case <-ctx.Done():
		go func() {
			if <-connected == nil {
				_ = c.Close()
			}
		}()
		return nil, ctx.Err()
	}
	dialer.silence.Store(int64(silenceTimeout))

	// As in Hadoop, these are the client's to choose.
	if replication, err := strconv.Atoi(conf["dfs.replication"]); err == nil {
		c.replication = replication
	}
	if umask, err := strconv.ParseUint(conf["fs.permissions.umask-mode"], 8, 9); err == nil {
		c.umask = os.FileMode(umask)
	}
	return c, nil
}

// plainUser is who the NameNode is told that we are, without Kerberos.
func plainUser() (string, error) {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name, nil
	}
	me, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("find the user's name for HDFS: %w; set HADOOP_USER_NAME", err)
	}
	return me.Username, nil
}

func (c *cluster) connect(options hdfs.ClientOptions) error {
	client, err := hdfs.NewClient(options)
	if err != nil {
		return err
	}
	// The first call also fills a cache that the library does not lock. A silent
	// NameNode fails it, and the next try goes to another.
	var defaults hdfs.ServerDefaults
	for range options.Addresses {
		if defaults, err = client.ServerDefaults(); err == nil {
			break
		}
	}
	if err != nil {
		_ = client.Close()
		return err
	}
	c.client, c.replication, c.blockSize = client, defaults.Replication, defaults.BlockSize
	c.hasKeys = defaults.KeyProviderURI != ""
	return nil
}

// watchfulDialer makes connections that fail when a NameNode falls silent.
type watchfulDialer struct{ silence atomic.Int64 }

func (d *watchfulDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn, d}, nil
}

func (d *watchfulDialer) deadline() time.Time { return time.Now().Add(time.Duration(d.silence.Load())) }

type watchedConn struct {
	net.Conn
	dialer *watchfulDialer
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(c.dialer.deadline()) // fails only if Read does
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(c.dialer.deadline())
	return c.Conn.Write(p)
}
