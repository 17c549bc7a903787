// Package monitor serves a process's metrics, its health, and a page that shows
// its tables from source to sinks.
//
// Invariant: no request changes anything, or causes any traffic to Kafka or a
// database. Handlers read what one goroutine has sampled.
//
// Invariant: users' text reaches the page only as JSON, and the script puts it
// only into text nodes. See TestPage in integration/monitor.
package monitor

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/typed"
)

//go:embed page
var embedded embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Server answers on one address, until Close.
type Server struct {
	http     http.Server
	address  *net.TCPAddr
	stop     context.CancelFunc
	sampling sync.WaitGroup

	mu         sync.Mutex
	publishers []*status.Publisher
	history    history
}

// ParseAddress takes PORT, :PORT or HOST:PORT. There is no logging in, so other
// machines are let in only by naming an address.
func ParseAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = "", address
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fault.Usagef("--listen takes a port or HOST:PORT, such as 9464 or 0.0.0.0:9464")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// Listen serves at an address that ParseAddress takes.
func Listen(address string) (*Server, error) {
	address, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	page, err := fs.Sub(embedded, "page")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give another --listen", err)
	}
	bound, err := typed.As[*net.TCPAddr](listener.Addr())
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{address: bound, stop: stop}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, processCollector())
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(page))
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	routes.HandleFunc("GET /healthz", s.serveHealth)
	routes.HandleFunc("GET /state.json", s.serveState)
	s.http = http.Server{
		Handler: s.guard(routes), ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		if err := s.http.Serve(listener); ctx.Err() == nil {
			slog.Error("--listen has stopped; the jobs go on", "cause", err)
		}
	}()
	s.sampling.Go(func() { s.sample(ctx) })
	return s, nil
}

// URL is the page's address.
func (s *Server) URL() string { return "http://" + s.address.String() }

// Watch adds the jobs of one cluster.
func (s *Server) Watch(publisher *status.Publisher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.publishers = append(s.publishers, publisher)
}

// Close ends all connections.
func (s *Server) Close() {
	s.stop()
	_ = s.http.Close() // nothing is written that could be lost
	s.sampling.Wait()
}

func (s *Server) watched() []*status.Publisher {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.publishers)
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		// A web site could otherwise point its own name at this machine, and read the page.
		if s.address.IP.IsLoopback() && !namesThisMachine(r.Host) {
			http.Error(w, "ask for localhost or an IP address, or give --listen a host that other machines can reach", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func namesThisMachine(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")) != nil
}

func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	var problems []string
	for _, publisher := range s.watched() {
		for _, local := range publisher.Jobs() {
			if job := local.Job.Status(); job.Phase == stream.Failed || job.Phase == stream.Retrying {
				problems = append(problems, fmt.Sprintf("%s: %q", job.Phase, job.Name))
			}
		}
	}
	if len(problems) > 0 {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *Server) serveState(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	state := s.history.state(r.URL.Query().Get("table"))
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(state) // the browser has gone
}
