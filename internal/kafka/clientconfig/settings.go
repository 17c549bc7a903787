// Package clientconfig turns the properties of a Java Kafka client into a kafka.Config.
//
// Invariant: a security setting is honoured or refused. If one were passed over,
// a connection could be weaker than the file says. See TestRefusals.
package clientconfig

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kerberos"
)

// Settings are a client.properties, with flags laid over it.
type Settings struct {
	values map[string]string
	labels map[string]string // the flag that a value came from
	file   string
}

// Secrets give the passwords. Each takes the one that the file has, if any.
type Secrets struct {
	Password             func(written string) (string, error)
	TrustStore, KeyStore func(written string, open func(password string) error) error
	// Kerberos is the process's login, which serves unless the file names its own.
	Kerberos *kerberos.Login
}

const oauthClasses = "org.apache.kafka.common.security.oauthbearer."

var (
	// librdkafka's names, which kcat and Confluent's other clients read.
	otherNames = map[string]string{
		"metadata.broker.list": "bootstrap.servers", "sasl.mechanisms": "sasl.mechanism", "ssl.ca.location": "ssl.truststore.location",
		"ssl.certificate.location": "ssl.keystore.certificate.chain", "ssl.key.location": "ssl.keystore.key",
		"sasl.oauthbearer.client.id": ClientID, "sasl.oauthbearer.client.secret": clientSecret,
	}
	honoured = strings.Fields(`security.protocol sasl.mechanism sasl.jaas.config sasl.username sasl.password sasl.kerberos.service.name
		sasl.kerberos.keytab sasl.kerberos.principal ssl.endpoint.identification.algorithm ssl.protocol ssl.enabled.protocols ssl.cipher.suites
		ssl.truststore.location ssl.truststore.certificates ssl.truststore.password ssl.truststore.type ssl.keystore.location
		ssl.keystore.certificate.chain ssl.keystore.key ssl.keystore.password ssl.key.password ssl.keystore.type
		sasl.oauthbearer.token.endpoint.url sasl.oauthbearer.scope sasl.oauthbearer.extensions sasl.oauthbearer.header.urlencode
		sasl.oauthbearer.client.credentials.client.id sasl.oauthbearer.client.credentials.client.secret sasl.oauthbearer.method
		sasl.login.callback.handler.class sasl.client.callback.handler.class sasl.oauthbearer.jwt.retriever.class`)
	// onlyValues are for the properties that choose a client's code. Ladle does what these do.
	onlyValues = map[string][]string{
		"sasl.login.callback.handler.class": {
			oauthClasses + "OAuthBearerLoginCallbackHandler", oauthClasses + "secured.OAuthBearerLoginCallbackHandler",
		},
		"sasl.oauthbearer.jwt.retriever.class": {
			oauthClasses + "DefaultJwtRetriever", oauthClasses + "ClientCredentialsJwtRetriever", oauthClasses + "FileJwtRetriever",
		},
		"sasl.client.callback.handler.class": {"software.amazon.msk.auth.iam.IAMClientCallbackHandler"},
		"sasl.oauthbearer.method":            {"oidc", "OIDC"},
	}
	aboutSecurity = regexp.MustCompile(`(?i)(^|\.)(security|ssl|sasl)[._]|^config\.providers$`)
	// harmless choose among Java's own parts, time its renewals, or are for a broker or a registry.
	harmless = regexp.MustCompile(`^(ssl\.(keymanager\.algorithm|trustmanager\.algorithm|secure\.random\.implementation|client\.auth)$|` +
		`sasl\.kerberos\.(kinit\.cmd|ticket\.renew\.|min\.time\.)|sasl\.login\.(refresh|retry|connect|read)\.|` +
		`sasl\.oauthbearer\.(scope|sub)\.claim\.name$|schema\.registry\.)`)
)

// New takes the properties of a file, which may be none. Label names the file in messages.
func New(label string, properties map[string]string) Settings {
	s := Settings{values: map[string]string{}, labels: map[string]string{}, file: label}
	for name, value := range properties {
		if _, both := properties[otherNames[name]]; !both {
			name = cmp.Or(otherNames[name], name)
		}
		s.values[name] = strings.TrimSpace(value)
	}
	s.values["bootstrap.servers"] = listenerName.ReplaceAllString(s.values["bootstrap.servers"], "")
	return s
}

// Override puts a flag's value, unless it is empty, in the place of a property and of those that would compete with it.
func (s Settings) Override(flag, value, name string, competing ...string) {
	if value == "" {
		return
	}
	s.values[name], s.labels[name] = value, flag
	for _, name := range competing {
		delete(s.values, name)
	}
}

// Protocol is the security.protocol, which may be empty.
func (s Settings) Protocol() string { return strings.ToUpper(s.values["security.protocol"]) }

func (s Settings) label(name string) string { return cmp.Or(s.labels[name], name+" in "+s.file) }

func (s Settings) refuse(name, format string, args ...any) error {
	return fault.Usagef("%s: "+format, append([]any{s.label(name)}, args...)...)
}

// Config reads the stores and asks for the passwords, and makes no connection.
func (s Settings) Config(secrets Secrets) (config kafka.Config, err error) {
	for broker := range strings.FieldsFuncSeq(s.values["bootstrap.servers"], func(r rune) bool { return r == ',' || r == ' ' }) {
		config.Brokers = append(config.Brokers, broker)
	}
	if err := cmp.Or(s.checkNames(), config.Validate()); err != nil {
		return config, err
	}
	protocol := s.Protocol()
	if !slices.Contains([]string{"", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return config, s.refuse("security.protocol", "it must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	if strings.HasSuffix(protocol, "SSL") {
		if config.TLS, err = s.encryption(secrets); err != nil {
			return config, err
		}
	}
	if strings.HasPrefix(protocol, "SASL") {
		config.Login, err = s.login(secrets)
	}
	return config, err
}

// listenerName may stand before a broker's address in a file.
var listenerName = regexp.MustCompile(`\b[A-Z_]+://`)

func (s Settings) checkNames() error {
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		_, unprefixed, _ := strings.Cut(name, ".")
		switch value := s.values[name]; {
		case value == "" || value == "null" || !aboutSecurity.MatchString(name) || harmless.MatchString(name):
		case slices.Contains(honoured, unprefixed) && s.values[unprefixed] == value: // as producer.NAME, for Kafka Connect
		case !slices.Contains(honoured, name):
			return s.refuse(name, "Ladle cannot honour this setting; docs/security.md lists those that it can")
		case onlyValues[name] != nil && !slices.Contains(onlyValues[name], value):
			return s.refuse(name, "Ladle cannot honour this value, but only %s", onlyValues[name][0])
		case s.Protocol() == "":
			return s.refuse(name, "it needs a security.protocol, such as SASL_SSL or SSL")
		}
	}
	return nil
}
