package kafka

import (
	"context"
	"sync"
	"time"
)

// joiner puts the questions that come during one request into the next, so that
// hundreds of tables make few requests.
//
// Invariant: a question joins only a request that has not been sent. Otherwise an
// answer could be older than its question, and miss a new topic. See TestJoinedAnswersAreFresh.
type joiner[Question, Answer any] struct {
	mu       sync.Mutex
	boarding *joined[Question, Answer]
	last     *joined[Question, Answer] // the latest to have left
}

// joined is one request. Its askers must not change its answer.
type joined[Question, Answer any] struct {
	questions []Question
	askers    int // that still wait
	cancel    context.CancelFunc
	done      chan struct{}
	answer    Answer
	err       error
}

// ask gives the answer to a request with the question in it. Requests go one at
// a time, except that none waits longer than gap for a slow one.
func (j *joiner[Question, Answer]) ask(ctx context.Context, question Question, gap time.Duration,
	send func(context.Context, []Question) (Answer, error),
) (none Answer, _ error) {
	j.mu.Lock()
	request := j.boarding
	if request == nil {
		life, cancel := context.WithCancel(context.Background())
		request = &joined[Question, Answer]{cancel: cancel, done: make(chan struct{})}
		j.boarding = request
		go j.run(life, request, j.last, gap, send)
	}
	request.questions, request.askers = append(request.questions, question), request.askers+1
	j.mu.Unlock()
	select {
	case <-request.done:
		return request.answer, request.err
	case <-ctx.Done():
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if request.askers--; request.askers == 0 {
		request.cancel()
		j.closeBoarding(request)
	}
	return none, ctx.Err()
}

func (j *joiner[Question, Answer]) closeBoarding(request *joined[Question, Answer]) {
	if j.boarding == request {
		j.boarding, j.last = nil, request
	}
}

func (j *joiner[Question, Answer]) run(life context.Context, request, before *joined[Question, Answer], gap time.Duration,
	send func(context.Context, []Question) (Answer, error),
) {
	defer close(request.done)
	defer request.cancel()
	if before != nil {
		select {
		case <-before.done:
		case <-life.Done():
		case <-time.After(gap):
		}
	}
	j.mu.Lock()
	j.closeBoarding(request)
	j.mu.Unlock()
	request.answer, request.err = send(life, request.questions)
}
