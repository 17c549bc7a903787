package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// senderConn is a replication connection that is not yet streaming.
type senderConn struct {
	conn             *pgconn.PgConn
	system, timeline string
	end              lsn
	// lag is how long after its commit the server sent the latest message, in nanoseconds.
	lag atomic.Int64
}

func (l *changeLog) connectSender(ctx context.Context) (*senderConn, error) {
	s := new(senderConn)
	config := l.catalog.Config().ConnConfig
	config.RuntimeParams["replication"] = "database"
	config.ValidateConnect = nil // it would use the extended protocol, which a sender lacks
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return newPacedConn(socket, &s.lag), nil
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err == nil {
		s.conn = conn.PgConn()
		if err = l.setUpSender(ctx, conn, s); err != nil {
			s.close()
		}
	}
	const protocolViolation = "08P01"
	switch {
	case err == nil:
		return s, nil
	case hasState(err, syntaxError) || hasState(err, protocolViolation):
		return nil, fmt.Errorf("%s does not pass on replication connections, as a pooler may not; connect to PostgreSQL itself", l.config.Address())
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return nil, fault.Transient(fmt.Errorf("PostgreSQL at %s gave no answer to a replication connection", l.config.Address()))
	}
	return nil, fmt.Errorf("the replication connection: %w", l.explain(ctx, err))
}

// setUpSender gives the session the settings of a read, since they shape the text of values.
func (l *changeLog) setUpSender(ctx context.Context, conn *pgx.Conn, s *senderConn) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	// This comes first, so that no setting is left on a pooler's session.
	row, err := s.command(ctx, "IDENTIFY_SYSTEM")
	if err != nil {
		return err
	}
	s.system, s.timeline = row[0], row[1]
	if s.end, err = parseLSN(row[2]); err != nil {
		return err
	}
	if l.config.Schema != "" {
		if err := l.putSchemaFirst(ctx, conn); err != nil {
			return err
		}
	}
	settings := append(rawText(s.conn), "lock_timeout=0", "idle_session_timeout=0", "wal_sender_timeout=60s")
	_, err = s.command(ctx, setConfig(s.conn, false, settings))
	return err
}

// command gives the one row of a command's answer.
func (s *senderConn) command(ctx context.Context, sql string) ([]string, error) {
	results, err := s.conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(results) == 0 || len(results[0].Rows) == 0 {
		return nil, fmt.Errorf("the server gave no answer to %s", sql)
	}
	return textOf(results[0])[0], nil
}

// endOfTimeline is where the server left an earlier timeline, and zero if it was never on it.
func (s *senderConn) endOfTimeline(ctx context.Context, timeline string) (lsn, error) {
	if s.timeline == "1" {
		return 0, nil
	}
	row, err := s.command(ctx, "TIMELINE_HISTORY "+s.timeline)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(row[1]) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == timeline {
			return parseLSN(fields[1])
		}
	}
	return 0, nil
}

// close waits until the server no longer counts the sender, which may be its last free one.
func (s *senderConn) close() { hangUp(s.conn) }
