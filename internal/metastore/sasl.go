package metastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/kerberos"
)

// While Thrift's SASL transport logs in, each frame follows one of these.
const (
	saslStart byte = iota + 1
	saslOK
	saslBad
	saslError
	saslComplete
)

// saslLogin is a Kerberos login that has its ticket, and has not reached the metastore yet.
type saslLogin struct {
	user    string
	session *kerberos.Session
	first   []byte
}

func startLogin(client *kerberos.Login, s site, address string) (*saslLogin, error) {
	service := cmp.Or(s.get("client.kerberos.principal"), s.get("kerberos.principal"))
	if service == "" {
		return nil, fmt.Errorf("%s turns on Kerberos, but hive.metastore.kerberos.principal is not set; add the metastore's principal", s.path)
	}
	hadoop, err := fs.HadoopConf()
	if err != nil {
		return nil, err
	}
	// Hive takes its protection from Hadoop's setting.
	layers, err := kerberos.Layers(cmp.Or(s.settings["hadoop.rpc.protection"], hadoop["hadoop.rpc.protection"]))
	if err != nil {
		return nil, err
	}
	me, err := client.Principal()
	if err != nil {
		return nil, err
	}
	session, first, err := client.Start(kerberos.ServiceAt(service, address), layers...)
	return &saslLogin{user: kerberos.ShortName(me), session: session, first: first}, err
}

// finish logs in over conn, and returns the stream for requests.
func (l *saslLogin) finish(conn io.ReadWriter) (io.ReadWriter, error) {
	request := kerberos.AppendFrame([]byte{saslStart}, []byte("GSSAPI"))
	request = kerberos.AppendFrame(append(request, saslOK), l.first)
	for done := false; ; {
		challenge, err := l.exchange(conn, request)
		if err != nil {
			return nil, err
		}
		if done {
			break
		}
		var answer []byte
		if done, answer, err = l.session.Challenge(challenge); err != nil {
			return nil, err
		}
		if request = kerberos.AppendFrame([]byte{saslOK}, answer); done {
			request[0] = saslComplete
		}
	}
	return l.session.Stream(func(token []byte) error {
		_, err := conn.Write(kerberos.AppendFrame(nil, token))
		return err
	}, func() ([]byte, error) { return kerberos.ReadFrame(conn) }), nil
}

func (l *saslLogin) exchange(conn io.ReadWriter, request []byte) ([]byte, error) {
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	var status [1]byte
	if _, err := io.ReadFull(conn, status[:]); err != nil {
		return nil, err
	}
	if status[0] < saslOK || status[0] > saslComplete {
		return nil, errors.New("it does not use Kerberos; turn off hive.metastore.sasl.enabled")
	}
	reply, err := kerberos.ReadFrame(conn)
	if err == nil && (status[0] == saslBad || status[0] == saslError) {
		err = l.session.Refused(string(reply))
	}
	return reply, err
}

// demandsSASL asks why a plain connection was dropped. A secured metastore gives no
// reason for that, but does turn down a mechanism that it lacks.
func (c *Client) demandsSASL(ctx context.Context) bool {
	conn, err := c.dial(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var status [1]byte
	_, _ = conn.Write(kerberos.AppendFrame([]byte{saslStart}, []byte("NONE"))) // the read fails too
	_, _ = conn.Read(status[:])
	return status[0] == saslBad
}
