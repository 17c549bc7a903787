package kafka

import (
	"context"
	"fmt"
	"strconv"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	deleteRetentionMS = "delete.retention.ms"
	// markerRetention is how long a busy log keeps the markers of transactions that compaction
	// has emptied. It must be longer than viewLife, in every release.
	markerRetention = 2 * viewLife
)

// ShortenMarkerRetention prepares a topic made by EnsureLog for many commits a second. Each leaves
// a marker, by default for a day, and Latest reads them all. A value set on the topic stays.
func (c *Client) ShortenMarkerRetention(ctx context.Context, log *Topic) error {
	own, err := c.OwnSettings(ctx, log)
	if err != nil || own[deleteRetentionMS] != "" {
		return err
	}
	value := strconv.FormatInt(markerRetention.Milliseconds(), 10)
	request := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: log.Name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: deleteRetentionMS, Value: &value}},
	}}}
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	if err := c.withAny(ctx, callInPlace(request, response, new([]byte))); err != nil {
		return err
	}
	if len(response.Resources) != 1 {
		return errIncomplete
	}
	if code := response.Resources[0].ErrorCode; code != 0 {
		return fmt.Errorf("the brokers refused to change topic %s (%s); set %s=%s on it, or allow Ladle AlterConfigs there",
			log.Name, kafkago.Error(code).Title(), deleteRetentionMS, value)
	}
	return nil
}
