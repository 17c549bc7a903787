package monitor

import (
	"log/slog"
	"sync"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
)

// Publishers show a process's jobs to ladle status, with one publisher for each
// cluster, and after Listen over HTTP too. The zero value is ready to use.
type Publishers struct {
	mu        sync.Mutex
	byCluster map[string]*status.Publisher
	server    *Server
}

// Listen starts the server. Call it before Add.
func (p *Publishers) Listen(address string) error {
	server, err := Listen(address)
	if err != nil {
		return err
	}
	p.server = server
	slog.Info("serving the page, /metrics and /healthz", "at", server.URL())
	return nil
}

// Add takes a job that is about to run.
func (p *Publishers) Add(cluster kafka.Config, job status.Local) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byCluster == nil {
		p.byCluster = map[string]*status.Publisher{}
	}
	publisher := p.byCluster[cluster.String()]
	if publisher == nil {
		publisher = status.NewPublisher(cluster)
		p.byCluster[cluster.String()] = publisher
		if p.server != nil {
			p.server.Watch(publisher)
		}
	}
	publisher.Add(job)
}

// Close stops the server, and publishes how the jobs ended.
func (p *Publishers) Close() {
	if p.server != nil {
		p.server.Close()
	}
	for _, publisher := range p.byCluster {
		publisher.Close()
	}
	p.server, p.byCluster = nil, nil
}
