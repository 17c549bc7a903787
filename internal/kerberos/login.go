// Package kerberos logs in from a keytab or a ticket cache, and proves that login
// to servers with SASL's GSSAPI mechanism.
//
// Invariant: no connection starts on a ticket that has run out. Tickets are got
// when a connection needs them, from a keytab or cache that is read anew each time.
// Otherwise a process would stop after a day. See TestKeytabOutlivesItsTickets
// and TestCacheIsReadAgain.
//
// Invariant: a Login never changes its principal. Otherwise one job's files would
// get two owners. See TestCacheIsReadAgain.
package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Config says who logs in. Without a keytab, the one that KRB5_CLIENT_KTNAME
// names is used, or else the ticket cache.
type Config struct {
	Keytab    string // --keytab
	Principal string // --principal; a keytab of one principal needs none
}

// Login is one principal's tickets. It is safe for concurrent use.
type Login struct {
	config Config

	mu       sync.Mutex
	profile  *profile
	me       principal
	granting ticket // the ticket that gets the others
	services map[string]ticket
	renewal  *time.Timer
}

// New returns a login that reads and asks nothing until it is first used.
func New(config Config) *Login { return &Login{config: config, services: map[string]ticket{}} }

// OrDefault gives, in place of a nil login, a new one with the keytab or ticket that the environment names.
func (l *Login) OrDefault() *Login {
	if l == nil {
		return New(Config{})
	}
	return l
}

// With gives the login that a client's own settings ask for. Unless they name a
// keytab, the keys come from where l has them.
func (l *Login) With(own Config) *Login {
	if own.Keytab == "" {
		own = Config{Keytab: l.config.Keytab, Principal: cmp.Or(own.Principal, l.config.Principal)}
	}
	if own == l.config {
		return l
	}
	return New(own)
}

type principal struct {
	name  types.PrincipalName
	realm string
}

func parsePrincipal(text, defaultRealm string) principal {
	name, realm, _ := strings.Cut(text, "@")
	return principal{types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, name), cmp.Or(realm, defaultRealm)}
}

func (p principal) String() string { return p.name.PrincipalNameString() + "@" + p.realm }

// granter is the service that grants the tickets of a realm.
func granter(realm string) types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm)
}

type ticket struct {
	sealed              messages.Ticket
	key                 types.EncryptionKey
	got, end, renewTill time.Time
}

func ticketOf(reply messages.KDCRepFields) ticket {
	part := reply.DecryptedEncPart
	return ticket{sealed: reply.Ticket, key: part.Key, got: time.Now(), end: part.EndTime, renewTill: part.RenewTill}
}

// stale is when a ticket should be replaced: halfway, which leaves time to try again.
func (t ticket) stale() time.Time { return t.got.Add(t.end.Sub(t.got) / 2).Round(0) }
func (t ticket) isFresh() bool    { return time.Now().Before(t.stale()) }
func (t ticket) isValid() bool    { return time.Now().Before(t.end) }

// Principal logs in, and returns the full name, such as etl/host@EXAMPLE.COM.
func (l *Login) Principal() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.me.realm == "" {
		if err := l.refresh(); err != nil {
			return "", err
		}
	}
	return l.me.String(), nil
}

// ShortName is the user that Hadoop's default rule makes of a principal.
func ShortName(principal string) string {
	return principal[:strings.IndexAny(principal+"@", "/@")]
}

// refresh makes sure of a valid ticket-granting ticket.
func (l *Login) refresh() (err error) {
	if l.granting.isFresh() {
		return nil
	}
	if l.profile == nil {
		if l.profile, err = loadProfile(); err != nil {
			return err
		}
	}
	loggedIn := l.me.realm != ""
	if keytab := cmp.Or(l.config.Keytab, l.profile.clientKeytab()); keytab != "" {
		err = l.fromKeytab(strings.TrimPrefix(keytab, "FILE:"))
	} else {
		err = l.fromCache()
	}
	switch {
	case err == nil:
		return nil
	case l.granting.isValid():
		slog.Warn("cannot get a new Kerberos ticket", "expires", l.granting.end, "error", err)
		return nil
	case loggedIn:
		return fault.Transient(err) // a running job waits for kinit, or for the new keytab
	}
	return err
}

// ticketFor returns a ticket for a service, and whose it is.
func (l *Login) ticketFor(service string) (ticket, principal, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.services[service]
	if held.isFresh() {
		return held, l.me, nil
	}
	if err := l.refresh(); err != nil {
		return ticket{}, l.me, err
	}
	_, host, _ := strings.Cut(service, "/")
	server := parsePrincipal(service, cmp.Or(l.profile.ResolveRealm(host), l.me.realm))
	granting, err := l.granting, error(nil)
	if server.realm != l.me.realm {
		granting, err = l.ask(principal{granter(server.realm), l.me.realm}, granting, false)
	}
	if err == nil {
		granting, err = l.ask(server, granting, false)
	}
	if err == nil {
		held, l.services[service] = granting, granting
	} else if !held.isValid() {
		return ticket{}, l.me, err
	}
	return held, l.me, nil
}

// forget drops a ticket that a server refused, as it does once its key has changed.
func (l *Login) forget(service string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.services, service)
}

// ask trades a ticket for one for a service, or renews it.
func (l *Login) ask(service principal, with ticket, renew bool) (ticket, error) {
	kdc := client.NewWithPassword(l.me.name.PrincipalNameString(), l.me.realm, "", l.profile.Config)
	defer kdc.Destroy()
	_, reply, err := kdc.TGSREQGenerateAndExchange(service.name, service.realm, with.sealed, with.key, renew)
	if err != nil {
		return ticket{}, fmt.Errorf("get a Kerberos ticket for %s: %w", service, l.explain(err, service.realm))
	}
	return ticketOf(reply.KDCRepFields), nil
}

// explain words an error of the library, which keeps the KDC's code only as text.
func (l *Login) explain(err error, realm string) error {
	has := func(signs ...string) bool {
		for _, sign := range signs {
			if strings.Contains(err.Error(), sign) {
				return true
			}
		}
		return false
	}
	var cause string
	switch {
	case has("KRB_AP_ERR_SKEW", "clock skew", "KRB_AP_ERR_TKT_NYV"):
		cause = "this machine's clock is too far from the KDC's; synchronise it, as with NTP"
	case has("KDC_ERR_C_PRINCIPAL_UNKNOWN"):
		cause = "the KDC does not know this principal; check --principal"
	case has("KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		cause = "the KDC does not know this service; name the server by the full host name that its principal has"
	case has("KDC_ERR_CLIENT_REVOKED", "KDC_ERR_KEY_EXPIRED", "KDC_ERR_NAME_EXP"):
		cause = "the principal is locked or has expired; ask the realm's administrator"
	case has("KDC_ERR_PREAUTH_FAILED", "password/keytab incorrect"):
		cause = "the KDC has another key for this principal, so the keytab is wrong or out of date; get a new one"
	case has("KDC_ERR_ETYPE_NOSUPP"):
		cause = "the KDC has no key of a type that fits; Ladle needs AES keys"
	case has("KRB_AP_ERR_TKT_EXPIRED", "KDC_ERR_NEVER_VALID"):
		return fault.Transient(fmt.Errorf("the KDC says that the ticket of %s has expired; run kinit, or give --keytab", l.me))
	case has("no KDCs defined", "defined KDCs", "no KDC SRV", "lookup _kerberos.") && !has("timeout", "misbehaving"):
		cause = fmt.Sprintf("%s names no KDC for the realm %s; add one, or set KRB5_CONFIG", l.profile.path, realm)
	case has("Networking_Error", "KDC_ERR_SVC_UNAVAILABLE"):
		text := err.Error()
		return fault.Transient(fmt.Errorf("no KDC of %s answers: %s", realm, text[strings.LastIndex(text, ": ")+2:]))
	default:
		return err
	}
	return errors.New(cause)
}
