package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ladle-cdc/ladle/internal/status"
)

// These have one series for each log stream.
var (
	logLagDesc  = logDesc("ladle_log_lag_seconds", "Time from a commit in the database to its commit in Kafka.")
	logHeldDesc = logDesc("ladle_log_held_bytes", "WAL that the server keeps for the stream.")
	logRoomDesc = logDesc("ladle_log_room_bytes", "How much more WAL it will keep before the stream loses its place.")
	logTimeDesc = logDesc("ladle_log_room_seconds", "How long Ladle can be down before the binlog that it needs is purged.")
)

func logDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"stream"}, nil)
}

func collectLogs(publisher *status.Publisher, series chan<- prometheus.Metric) {
	for _, log := range publisher.Logs() {
		gauge := func(desc *prometheus.Desc, value float64) {
			series <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, log.Stream)
		}
		gauge(logLagDesc, log.LagSeconds)
		if log.HeldBytes != nil {
			gauge(logHeldDesc, float64(*log.HeldBytes))
		}
		if log.RoomBytes != nil {
			gauge(logRoomDesc, float64(*log.RoomBytes))
		}
		if log.RoomSeconds != nil {
			gauge(logTimeDesc, *log.RoomSeconds)
		}
	}
}
