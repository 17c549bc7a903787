package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
	"github.com/ladle-cdc/ladle/internal/fault"
)

// silenceLimit is how long the server may send neither an event nor a heartbeat.
const silenceLimit = time.Minute

// logConn is one connection that is never replaced, so that all its answers are of one server.
type logConn struct {
	d    *Database
	pool *sql.DB
	mu   sync.Mutex
	conn *sql.Conn
	// server tells it from those that could take its address, and outlasts a restart.
	server string
}

func (d *Database) connectForLog(ctx context.Context) (*logConn, error) {
	pool, err := openPool(d.options, 1, catalogTimeout)
	if err != nil {
		return nil, d.explain(ctx, err)
	}
	c := &logConn{d: d, pool: pool}
	if c.conn, err = pool.Conn(ctx); err != nil {
		return nil, errors.Join(d.explain(ctx, err), pool.Close())
	}
	identity := "SELECT @@server_uuid"
	if d.mariaDB {
		identity = "SELECT @@global.server_id"
	}
	row, err := rowSource(c.rows).oneRow(ctx, identity)
	if err != nil {
		c.close()
		return nil, err
	}
	c.server = row[0]
	return c, nil
}

// rows is a rowSource. A context that ends during it breaks the connection.
func (c *logConn) rows(ctx context.Context, statement string) ([][]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	all, err := textRows(c.conn.QueryContext(ctx, readMark+"*/ "+statement))
	if errors.Is(err, sql.ErrConnDone) {
		err = driver.ErrBadConn
	}
	return all, c.d.explain(ctx, err)
}

func (c *logConn) close() {
	_ = c.conn.Close() // it has only read
	_ = c.pool.Close()
}

// dump is a connection on which the server sends its log.
type dump struct {
	*binlog.Stream
	stop    context.CancelFunc
	stopped chan struct{}
}

// startDump takes the connection over.
func (c *logConn) startDump(ctx context.Context, settings string, request binlog.Request) (*dump, error) {
	if _, err := c.rows(ctx, binlog.Settings+settings); err != nil {
		c.close()
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	d, sent := &dump{Stream: binlog.NewStream(), stop: stop, stopped: make(chan struct{})}, make(chan error, 2)
	go func() {
		defer close(d.stopped)
		defer c.close()
		sent <- c.conn.Raw(func(driverConn any) error {
			w, err := borrowWire(driverConn, 0)
			if err != nil {
				return err
			}
			w.release()
			defer func() { _ = w.conn.Close() }()
			defer context.AfterFunc(life, func() { _ = w.conn.Close() })()
			if err := w.send(request.Command, request.Argument); err != nil {
				return err
			}
			sent <- nil
			d.Receive(impatientReader{w.conn})
			return driver.ErrBadConn
		})
	}()
	if err := <-sent; err != nil {
		d.close()
		return nil, c.d.explain(ctx, err)
	}
	return d, nil
}

func (d *dump) close() {
	d.Close()
	d.stop()
	<-d.stopped
}

// impatientReader counts only the time in which it is asked to read, so its caller may pause.
type impatientReader struct{ net.Conn }

func (r impatientReader) Read(b []byte) (int, error) {
	if err := r.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return r.Conn.Read(b)
}

// tryDump asks for a file that cannot exist. The server checks the user's privilege first.
func (l *changeLog) tryDump(ctx context.Context) error {
	conn, err := l.connectForLog(ctx)
	if err != nil {
		return err
	}
	d, err := conn.startDump(ctx, "", binlog.RequestFrom(binlog.Place{File: "ladle-checks-its-privilege"}))
	if err != nil {
		return err
	}
	defer d.close()
	_, err = binlog.NewReader(d.Stream, binlog.Place{}, l.mariaDB).Next(time.Time{}, ctx.Done())
	if err = l.explainLog(ctx, err); errorNumber(err) == errReadingLog {
		return nil
	}
	return err
}

// explainLog words an error of a binlog.Reader. If the server cannot go on, the next Open finds out why.
func (l *changeLog) explainLog(ctx context.Context, err error) error {
	packet, isServers := errors.AsType[binlog.ServerError](err)
	if isServers {
		err = serverError(packet)
	}
	_, isLost := errors.AsType[binlog.ConnectionError](err)
	if number := errorNumber(err); isLost || errors.Is(err, binlog.ErrBrokenOff) || isServers && number != errNeedsPrivilege && number != errAccessDenied {
		return fault.Transient(fmt.Errorf("reading the binlog of MySQL at %s: %w", l.options.driver.Addr, err))
	}
	return l.explain(ctx, err)
}
