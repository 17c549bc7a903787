package pipeline

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/ladle-cdc/ladle/internal/clock"
)

// Pace holds jobs that share it to a number of rows a second, for --max-rate.
type Pace struct{ limiter *rate.Limiter }

// NewPace is nil, which sets no limit, for a rate of zero.
func NewPace(rowsPerSecond int) *Pace {
	if rowsPerSecond <= 0 {
		return nil
	}
	return &Pace{rate.NewLimiter(rate.Limit(rowsPerSecond), rowsPerSecond)}
}

// Wait returns when that many more rows are allowed.
func (p *Pace) Wait(ctx context.Context, rows int) error {
	for ; p != nil && rows > 0; rows -= p.limiter.Burst() {
		if err := clock.Sleep(ctx, p.limiter.ReserveN(time.Now(), min(rows, p.limiter.Burst())).Delay()); err != nil {
			return err
		}
	}
	return nil
}
