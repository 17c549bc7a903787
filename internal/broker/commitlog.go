package broker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/formatversion"
)

const (
	// commitFile is empty, or holds the commitRecord of the transaction that is being committed.
	commitFile    = "ladle.commit"
	commitVersion = 1
)

// producerEpoch names the owner of a transaction.
type producerEpoch struct {
	ID    int64
	Epoch int16
}

type commitRecord struct {
	Version  uint8
	Producer producerEpoch
}

// commitLog is a write-ahead log of one entry. kfake commits by writing a marker to
// each partition in turn, and stores its decision only afterwards. It serves one request
// at a time, so only the latest commit can be unfinished, and none is once a Produce begins.
type commitLog struct {
	file    *os.File
	written bool
}

func openCommitLog(dir string) (*commitLog, error) {
	file, err := os.OpenFile(filepath.Join(dir, commitFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &commitLog{file: file}, err
}

// attach lets the log see requests before the cluster does. If the log
// cannot be written, the request is not served, and its connection is closed.
func (l *commitLog) attach(cluster *kfake.Cluster) {
	clearOnce := func(kmsg.Request) (kmsg.Response, error, bool) {
		if err := l.file.Truncate(0); err != nil {
			cluster.KeepControl()
			return nil, err, true
		}
		l.written = false
		cluster.DropControl()
		return nil, nil, false
	}
	cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		end, ok := request.(*kmsg.EndTxnRequest)
		if !ok || !end.Commit {
			return nil, nil, false
		}
		if !l.written {
			cluster.ControlKey(kmsg.Produce.Int16(), clearOnce)
			l.written = true
		}
		err := l.write(producerEpoch{end.ProducerID, end.ProducerEpoch})
		return nil, err, err != nil
	})
}

func (l *commitLog) write(producer producerEpoch) error {
	return binary.Write(io.NewOffsetWriter(l.file, 0), binary.BigEndian, commitRecord{commitVersion, producer})
}

// readCommitLog gives the producer whose commit may be unfinished, or nil.
func readCommitLog(dir string) (*producerEpoch, error) {
	data, err := os.ReadFile(filepath.Join(dir, commitFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil || len(data) == 0 {
		return nil, err
	}
	if err := formatversion.Check(commitFile, int(data[0]), commitVersion); err != nil {
		return nil, err
	}
	var record commitRecord
	if _, err := binary.Decode(data, binary.BigEndian, &record); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", commitFile, err)
	}
	return &record.Producer, nil
}
