package registry

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ladle-cdc/ladle/internal/certs"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/typed"
)

// RemoteConfig says how to reach a registry that has Confluent's API.
type RemoteConfig struct {
	URLs               []string
	Username, Password string
	TLS                *tls.Config // nil trusts the system's authorities
}

const (
	remoteTimeout = 30 * time.Second
	// framingBytes is a zero byte and a schema's id.
	framingBytes = 5
)

// NewRemote does no I/O.
func NewRemote(c RemoteConfig) (*sr.Client, error) {
	var urls []string
	for _, text := range c.URLs { // never echoed, as one may hold a password
		parsed, err := url.Parse(text)
		switch {
		case strings.Contains(text, "@"):
			return nil, fault.Usagef("--schema-registry takes no login in its URL; give --schema-registry-username and --schema-registry-password-file")
		case err != nil || parsed.Host == "" || parsed.RawQuery != "" || parsed.Scheme != "http" && parsed.Scheme != "https":
			return nil, fault.Usagef("--schema-registry takes a URL such as http://registry:8081")
		case c.TLS != nil && parsed.Scheme != "https":
			return nil, fault.Usagef("a certificate is given for the schema registry, so --schema-registry must start with https://")
		}
		urls = append(urls, strings.TrimRight(text, "/"))
	}
	defaults, err := typed.As[*http.Transport](http.DefaultTransport)
	if err != nil {
		return nil, err
	}
	transport := defaults.Clone()
	transport.TLSClientConfig = c.TLS
	options := []sr.ClientOpt{
		sr.URLs(urls...), sr.UserAgent("ladle"), sr.HTTPClient(&http.Client{Transport: transport, Timeout: remoteTimeout}),
	}
	if c.Username != "" {
		options = append(options, sr.BasicAuth(c.Username, c.Password))
	}
	return sr.NewClient(options...)
}

// Framing is what comes before the data of a record with that schema.
func Framing(id int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }

// framedID gives the schema's id, if data has the Confluent framing.
func framedID(data []byte) (id int, framed bool) {
	if len(data) < framingBytes || data[0] != 0 || data[1] >= 0x80 {
		return 0, false
	}
	return int(binary.BigEndian.Uint32(data[1:])), true
}

// statusOf is the HTTP status of a registry's refusal, or zero.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		return refusal.StatusCode
	}
	return 0
}

// remoteError says what failed, and marks what may pass by itself.
func remoteError(action string, err error) error {
	refusal := certs.Settings{Authority: "--schema-registry-ca", Identity: "--schema-registry-cert"}.Refusal(err)
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the schema registry does not let Ladle %s (HTTP %d); check --schema-registry-username, its password and its rights",
			action, status)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return fault.Transient(fmt.Errorf("the schema registry could not %s (HTTP %d): %s", action, status, brief(err)))
	case status != 0:
		return fmt.Errorf("the schema registry would not %s (HTTP %d): %s; check --schema-registry", action, status, brief(err))
	case refusal != nil:
		return fmt.Errorf("the schema registry: %w", refusal)
	case fault.IsNetwork(err):
		return fault.Transient(fmt.Errorf("cannot reach the schema registry to %s: %w", action, err))
	}
	return fmt.Errorf("cannot %s at the schema registry: %w", action, err)
}

// brief is a registry's message on one line. It may have been a whole web page.
func brief(err error) string {
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(err.Error()), " "))
}

// fetch gives the schema with that id, and whether there is one.
func fetch(ctx context.Context, remote *sr.Client, id int) (sr.Schema, bool, error) {
	schema, err := remote.SchemaByID(ctx, id)
	if err != nil && statusOf(err) != http.StatusNotFound {
		return schema, false, remoteError(fmt.Sprintf("look up schema %d", id), err)
	}
	return schema, err == nil, nil
}

// subjectIDs lists the ids of a subject's versions, oldest first.
func subjectIDs(ctx context.Context, remote *sr.Client, subject string) ([]int, error) {
	versions, err := remote.Schemas(ctx, subject)
	if statusOf(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, remoteError("list subject "+subject, err)
	}
	ids := make([]int, len(versions))
	for i, version := range versions {
		ids[i] = version.ID
	}
	return ids, nil
}
