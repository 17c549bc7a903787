package postgres

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// spareLife is long enough for a waiting sink to take over a connection.
const spareLife = 200 * time.Millisecond

// spares keeps the connections of closed write sessions for a moment. Sinks that
// take turns would otherwise log in for each commit, which costs more than a small one.
type spares struct {
	mu    sync.Mutex
	conns []*pgx.Conn
	timer *time.Timer
}

// take gives a connection that is as good as new, or nil.
func (s *spares) take() *pgx.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) == 0 {
		return nil
	}
	conn := s.conns[len(s.conns)-1]
	s.conns = s.conns[:len(s.conns)-1]
	return conn
}

// put drops a session's locks, settings and temporary tables, or else ends it.
func (s *spares) put(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if pg := conn.PgConn(); pg.IsClosed() || pg.IsBusy() || pg.TxStatus() != 'I' || pg.Exec(ctx, "DISCARD ALL").Close() != nil {
		hangUp(conn.PgConn())
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, conn)
	if s.timer == nil {
		s.timer = time.AfterFunc(spareLife, s.close)
	}
	s.timer.Reset(spareLife)
}

// close holds the lock, so that no new connection opens until the old ones are gone.
func (s *spares) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		hangUp(conn.PgConn())
	}
	s.conns = nil
}

func hangUp(pg *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// The server hangs up when it no longer counts the session, and only then may another take its place.
	if socket := pg.Conn(); !pg.IsClosed() && !pg.IsBusy() && socket.SetDeadline(time.Now().Add(time.Second)) == nil {
		pg.Frontend().Send(&pgproto3.Terminate{})
		if pg.Frontend().Flush() == nil {
			_, _ = io.Copy(io.Discard, socket)
		}
	}
	_ = pg.Close(ctx) // the socket closes in any case, and the server rolls back
}
