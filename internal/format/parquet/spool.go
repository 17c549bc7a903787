package parquet

import "github.com/ladle-cdc/ladle/internal/typed"

const segmentBytes = 8 << 10

var segmentPool = typed.Pool[*[segmentBytes]byte]{New: func() *[segmentBytes]byte { return new([segmentBytes]byte) }}

// spool holds bytes in shared segments. Unlike a slice it never copies them to
// grow, and holds no more memory than it uses.
type spool struct {
	segments []*[segmentBytes]byte
	size     int
}

func (s *spool) write(data []byte) {
	for len(data) > 0 {
		if s.size%segmentBytes == 0 {
			s.segments = append(s.segments, segmentPool.Get())
		}
		n := copy(s.segments[len(s.segments)-1][s.size%segmentBytes:], data)
		data, s.size = data[n:], s.size+n
	}
}

// drain empties the spool into the file.
func (s *spool) drain(out *output) {
	for i, segment := range s.segments {
		out.write(segment[:min(segmentBytes, s.size-i*segmentBytes)])
		segmentPool.Put(segment)
	}
	*s = spool{}
}
