package kafka

import (
	"context"
	"errors"
)

// ClusterID tells the cluster from any other, by whatever address it is reached.
func (c *Client) ClusterID(ctx context.Context) (id string, err error) {
	err = c.retry(ctx, func() error {
		cluster, err := c.metadata(ctx, []string{})
		if err != nil {
			return err
		}
		if cluster.ClusterID == nil {
			return errors.New("the Kafka cluster does not give its id; name the log stream with --stream")
		}
		id = *cluster.ClusterID
		return nil
	})
	return id, err
}
