package kafka

import (
	"context"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Settings are a topic's configuration, by Kafka's names.
type Settings map[string]string

const (
	cleanupPolicy   = "cleanup.policy"
	maxMessageBytes = "max.message.bytes"
	minInSync       = "min.insync.replicas"
	retentionBytes  = "retention.bytes"
	retentionMS     = "retention.ms"
	segmentBytes    = "segment.bytes"
)

// with is a copy in which a setting has that value, or is left out if the value is empty.
func (s Settings) with(name, value string) Settings {
	changed := Settings{}
	maps.Copy(changed, s)
	delete(changed, name)
	if value != "" {
		changed[name] = value
	}
	return changed
}

// Int is a numeric setting, or zero if there is none.
func (s Settings) Int(name string) int64 {
	n, _ := strconv.ParseInt(s[name], 10, 64)
	return n
}

// Compacts reports whether the broker drops a key's older records.
func (s Settings) Compacts() bool { return strings.Contains(s[cleanupPolicy], "compact") }

// Expires reports whether the broker drops records for their age or amount.
func (s Settings) Expires() bool {
	return strings.Contains(s[cleanupPolicy], "delete") && (s.Int(retentionMS) >= 0 || s.Int(retentionBytes) >= 0)
}

// Duration is a setting in milliseconds, cut to about a century. A negative one means no limit.
func (s Settings) Duration(name string) time.Duration {
	const century = math.MaxInt64 / 3_000_000
	milliseconds := s.Int(name)
	if milliseconds < 0 || milliseconds > century {
		milliseconds = century
	}
	return time.Duration(milliseconds) * time.Millisecond
}

// Settings reads a topic's configuration.
func (c *Client) Settings(ctx context.Context, t *Topic) (Settings, error) {
	return c.settings(ctx, t, false)
}

func (c *Client) settings(ctx context.Context, t *Topic, onlyOwn bool) (Settings, error) {
	request := &describeconfigs.Request{Resources: []describeconfigs.RequestResource{
		{ResourceType: int8(kafkago.ResourceTypeTopic), ResourceName: t.Name},
	}}
	var response *describeconfigs.Response
	err := c.retry(ctx, func() error {
		if err := c.withAny(ctx, call(request, &response)); err != nil {
			return err
		}
		if len(response.Resources) != 1 {
			return errIncomplete
		}
		return refused(response.Resources[0].ErrorCode, response.Resources[0].ErrorMessage)
	})
	if err != nil {
		return nil, fmt.Errorf("read the settings of topic %s: %w", t.Name, err)
	}
	settings := Settings{}
	if !onlyOwn { // Kafka's defaults, for a service that does not show these
		settings = Settings{maxMessageBytes: "1048588", deleteRetentionMS: "86400000"}
	}
	for _, entry := range response.Resources[0].ConfigEntries {
		if !onlyOwn || entry.ConfigSource == int8(kmsg.ConfigSourceDynamicTopicConfig) {
			settings[entry.ConfigName] = entry.ConfigValue
		}
	}
	return settings, nil
}
