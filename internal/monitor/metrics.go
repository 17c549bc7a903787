package monitor

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// jobReading is one job at the time of a scrape.
type jobReading struct {
	stream.Status
	lag *status.Lag
}

// metric is a series for each job. Its value function reports whether the job has one.
type metric struct {
	name, help string
	value      func(jobReading) (float64, bool)
}

func flag(set bool) (float64, bool) {
	if set {
		return 1, true
	}
	return 0, true
}

var metrics = []metric{
	{"ladle_rows_total", "Rows committed.", func(j jobReading) (float64, bool) { return float64(j.Rows), true }},
	{"ladle_bytes_total", "Size of those rows as Avro.", func(j jobReading) (float64, bool) { return float64(j.Bytes), true }},
	{"ladle_retries_total", "Errors after which the job went back to its last commit.", func(j jobReading) (float64, bool) {
		return float64(j.Retries), true
	}},
	{"ladle_mended_rows_total", "Rows that reconciling has published.", func(j jobReading) (float64, bool) { return float64(j.Mended), true }},
	{"ladle_failed", "1 if the job has stopped on an error.", func(j jobReading) (float64, bool) { return flag(j.Phase == stream.Failed) }},
	{"ladle_warning", "1 while the job has a warning.", func(j jobReading) (float64, bool) { return flag(j.Warning != "") }},
	{"ladle_lag_seconds", "How far the job is behind.", func(j jobReading) (float64, bool) {
		if j.lag == nil {
			return 0, false
		}
		return j.lag.Seconds, true
	}},
	{"ladle_lag_records", "Committed records that a sink has not stored.", func(j jobReading) (float64, bool) {
		if j.lag == nil || j.lag.Records == nil {
			return 0, false
		}
		return float64(*j.lag.Records), true
	}},
	{"ladle_held_seconds", "How long a transaction has held a source back.", func(j jobReading) (float64, bool) {
		if j.HeldSince.IsZero() {
			return 0, true
		}
		return time.Since(j.HeldSince).Seconds(), true
	}},
	{"ladle_round_owed", "1 while a table of a log stream must be compared with its topic.", func(j jobReading) (float64, bool) {
		value, _ := flag(j.OwedRound != nil)
		return value, j.Log != nil
	}},
	{"ladle_last_error_timestamp_seconds", "When the job last had an error.", func(j jobReading) (float64, bool) {
		if j.LastError == nil {
			return 0, false
		}
		return float64(j.LastError.At.Unix()), true
	}},
}

var (
	jobLabels = []string{"topic", "role", "table", "target", "group"}
	phaseDesc = prometheus.NewDesc("ladle_phase", "1, with the job's phase as a label.", append([]string{"phase"}, jobLabels...), nil)
)

func (m metric) desc() *prometheus.Desc { return prometheus.NewDesc(m.name, m.help, jobLabels, nil) }

func (m metric) kind() prometheus.ValueType {
	if strings.HasSuffix(m.name, "_total") {
		return prometheus.CounterValue
	}
	return prometheus.GaugeValue
}

func processCollector() prometheus.Collector {
	return collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "ladle"})
}

// collector reports only this process's jobs, so that sums over processes count each once.
type collector struct{ server *Server }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	descs <- phaseDesc
	for _, desc := range []*prometheus.Desc{logLagDesc, logHeldDesc, logRoomDesc, logTimeDesc} {
		descs <- desc
	}
	for _, m := range metrics {
		descs <- m.desc()
	}
}

func (c collector) Collect(series chan<- prometheus.Metric) {
	descs := make([]*prometheus.Desc, len(metrics))
	for i, m := range metrics {
		descs[i] = m.desc()
	}
	sinkLags := c.server.sinkLags()
	for _, publisher := range c.server.watched() {
		collectLogs(publisher, series)
		for _, local := range publisher.Jobs() {
			job, role := jobReading{Status: local.Job.Status()}, "source"
			if local.IsSink() {
				job.lag, role = sinkLags[tableID(publisher, local.Topic)+local.Key()], "sink"
			} else {
				job.lag = status.SourceLag(job.Status)
			}
			if job.Phase == "" {
				continue
			}
			labels := []string{local.Topic, role, local.Table, local.Target, local.Group}
			for i, label := range labels {
				labels[i] = strings.ToValidUTF8(label, "\uFFFD") // a path may hold any bytes
			}
			series <- prometheus.MustNewConstMetric(phaseDesc, prometheus.GaugeValue, 1, append([]string{string(job.Phase)}, labels...)...)
			for i, m := range metrics {
				if value, ok := m.value(job); ok && job.Phase != stream.Elsewhere {
					series <- prometheus.MustNewConstMetric(descs[i], m.kind(), value, labels...)
				}
			}
		}
	}
}

// sinkLags gives the last sample's, by table and job.
func (s *Server) sinkLags() map[string]*status.Lag {
	s.mu.Lock()
	defer s.mu.Unlock()
	lags := map[string]*status.Lag{}
	for _, t := range s.history.tables {
		for _, sink := range t.Sinks {
			lags[t.ID+sink.Key()] = sink.Lag
		}
	}
	return lags
}
