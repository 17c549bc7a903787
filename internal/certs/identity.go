package certs

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

// Identity says where a client's certificate and key are. One of the two
// locations is enough if it holds both, as a key store does.
type Identity struct {
	Certificate, Key           string
	StorePassword, KeyPassword string
}

// Presenter is a tls.Config's GetClientCertificate.
type Presenter func(*tls.CertificateRequestInfo) (*tls.Certificate, error)

// Presenter loads the identity, and again for each connection, so that a renewed
// certificate needs no restart. It is nil when no location is given.
func (i Identity) Presenter() (Presenter, error) {
	if i.Certificate == "" && i.Key == "" {
		return nil, nil //nolint:nilnil // as tls.Config takes it
	}
	first, err := i.Load()
	if err != nil {
		return nil, err
	}
	var newest atomic.Pointer[tls.Certificate]
	newest.Store(&first)
	return func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if now, err := i.Load(); err == nil { // else the files are being replaced
			newest.Store(&now)
		}
		return newest.Load(), nil
	}, nil
}

// Load finds the key, its certificate, and the issuers of that.
func (i Identity) Load() (tls.Certificate, error) {
	var all store
	for _, location := range slices.Compact([]string{i.Certificate, i.Key}) {
		if location == "" {
			continue
		}
		s, err := open(location, passwords{i.StorePassword, i.KeyPassword}, true)
		if err != nil {
			return tls.Certificate{}, err
		}
		all = store{append(all.certificates, s.certificates...), append(all.keys, s.keys...)}
	}
	if len(all.keys) != 1 {
		return tls.Certificate{}, fmt.Errorf("it holds %d private keys, and must hold one", len(all.keys))
	}
	key, canSign := all.keys[0].(crypto.Signer)
	if !canSign {
		return tls.Certificate{}, errors.New("its key is not an RSA, ECDSA or Ed25519 key")
	}
	identity := tls.Certificate{PrivateKey: key}
	next := func(c *x509.Certificate) bool {
		public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(c.PublicKey)
	}
	for at := slices.IndexFunc(all.certificates, next); at >= 0; at = slices.IndexFunc(all.certificates, next) {
		found := all.certificates[at]
		identity.Certificate = append(identity.Certificate, found.Raw)
		all.certificates = slices.DeleteFunc(all.certificates, found.Equal)
		next = func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, found.RawIssuer) }
	}
	if len(identity.Certificate) == 0 {
		return tls.Certificate{}, errors.New("it holds no certificate that belongs to the key")
	}
	return identity, nil
}
