package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Mismatch is a partition whose log contradicts what a producer has committed there.
type Mismatch struct {
	Partition int
	End       int64 // the offset after the last record that was committed
	// Surplus means that the log has committed records after End. Otherwise it has lost the last commit.
	Surplus bool
}

func (m *Mismatch) Error() string {
	if m.Surplus {
		return fmt.Sprintf("partition %d has committed records after offset %d", m.Partition, m.End)
	}
	return fmt.Sprintf("partition %d has lost the commit at offset %d", m.Partition, m.End)
}

// OpenRecords has the epoch of each producer's first record in a partition that no marker has followed.
type OpenRecords map[openKey]int16

type openKey struct {
	partition int
	producer  int64
}

// CheckCommits gives a *Mismatch unless each partition's last commit marker is at its offset in committed,
// which is zero where there has been none. Comparing the log's end would not do, since aborted
// records and markers refill a log that has lost its end.
//
// It also gives the records that lack their marker: see Unfinished. Several goroutines may call it at once.
func (p *Producer) CheckCommits(ctx context.Context, t *Topic, committed []int64) (OpenRecords, error) {
	afterMarkers := slices.Clone(committed)
	for partition, end := range committed {
		if end > 0 {
			afterMarkers[partition]++
		}
	}
	from, ends, err := p.client.BoundsReaching(ctx, t, afterMarkers)
	if err != nil {
		return nil, err
	}
	for partition, end := range committed {
		if ends[partition] < afterMarkers[partition] {
			return nil, &Mismatch{Partition: partition, End: end}
		}
		if ends[partition] < p.partitions[place{t.id, partition}].end {
			return nil, lostAcknowledged(t, partition)
		}
		from[partition] = max(from[partition], end)
	}
	open := OpenRecords{}
	due := slices.Clone(committed) // where the commit marker should be; it moves past other programs' records
	each := func(records *Records) error {
		partition, end := records.Partition, committed[records.Partition]
		isDue := end > 0 && records.base <= due[partition] // compaction may have left a gap there
		if !records.is(transactionalBit) {
			if !isDue {
				return nil
			}
			due[partition] = records.end()
			if due[partition] >= ends[partition] {
				return &Mismatch{Partition: partition, End: end}
			}
			return nil
		}
		isMarker := records.is(controlBit)
		var marker Record
		hasKey := isMarker && records.Next(&marker) // compaction may have emptied it
		commits := hasKey && string(marker.Key) == commitMarker
		writer := openKey{partition, records.producer()}
		_, isOpen := open[writer]
		switch {
		case isDue && (!isMarker || hasKey && !commits):
			return &Mismatch{Partition: partition, End: end}
		case commits && isOpen:
			return &Mismatch{Partition: partition, End: end, Surplus: true}
		case isMarker:
			delete(open, writer)
		case !isOpen:
			open[writer] = records.producerEpoch()
		}
		return nil
	}
	err = p.client.Read(ctx, Reading{Topic: t, Partitions: t.All(), From: from, To: ends, Each: each, raw: true})
	if errors.Is(err, ErrOutOfRange) { // the log's bounds have just moved
		err = fault.Transient(err)
	}
	return open, err
}

// Unfinished lists the partitions where records of this producer's earlier epochs lack their marker.
// The next commit would include them, so they need AbortIn.
func (p *Producer) Unfinished(open OpenRecords) (partitions []int) {
	for writer, epoch := range open {
		if writer.producer == p.id && epoch < p.epoch {
			partitions = append(partitions, writer.partition)
		}
	}
	slices.Sort(partitions)
	return partitions
}
