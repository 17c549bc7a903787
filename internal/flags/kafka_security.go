package flags

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/clientconfig"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/internal/settingsfile"
)

// KafkaSecurity is how to log in to the brokers, and whom to trust.
type KafkaSecurity struct {
	KafkaConfig                 string `group:"Kafka security" path:"local" placeholder:"PATH" help:"A Java client.properties, with bootstrap.servers, security.protocol, ssl.* and sasl.*. Flags win over it."`
	KafkaTLS                    bool   `group:"Kafka security" name:"kafka-tls" help:"Use TLS. The flags for certificates and for logging in imply it."`
	KafkaCA                     string `group:"Kafka security" name:"kafka-ca" path:"local" placeholder:"PATH" help:"Authorities to trust, as PEM, JKS or PKCS12 (the system's)."`
	KafkaCert                   string `group:"Kafka security" path:"local" placeholder:"PATH" help:"Client certificate as PEM, or a JKS or PKCS12 key store."`
	KafkaKey                    string `group:"Kafka security" path:"local" placeholder:"PATH" help:"Private key, if it is not in --kafka-cert."`
	KafkaSASL                   string `group:"Kafka security" name:"kafka-sasl" placeholder:"NAME" help:"Log in with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, GSSAPI (Kerberos), OAUTHBEARER or AWS_MSK_IAM."`
	KafkaUsername               string `group:"Kafka security" placeholder:"NAME" help:"User for PLAIN or SCRAM, or client id for OAUTHBEARER."`
	KafkaPasswordFile           string `group:"Kafka security" path:"hadoop" placeholder:"PATH" help:"File that holds that user's password or client secret; or set LADLE_KAFKA_PASSWORD."`
	KafkaAskPassword            bool   `group:"Kafka security" help:"Ask for that user's password."`
	KafkaServiceName            string `group:"Kafka security" placeholder:"NAME" help:"First part of the brokers' Kerberos principals (kafka)."`
	KafkaTokenURL               string `group:"Kafka security" name:"kafka-token-url" placeholder:"URL" help:"Token endpoint for OAUTHBEARER, or file:PATH of a token."`
	KafkaTokenScope             string `group:"Kafka security" placeholder:"SCOPE" help:"Scope to ask that endpoint for."`
	KafkaTokenCA                string `group:"Kafka security" name:"kafka-token-ca" path:"local" placeholder:"PATH" help:"Authorities to trust for that endpoint (the system's)."`
	KafkaSASLExtensions         List   `group:"Kafka security" name:"kafka-sasl-extensions" placeholder:"NAME=VALUE,..." help:"Sent with the token, such as Confluent Cloud's logicalCluster and identityPoolId."`
	KafkaTruststorePasswordFile string `group:"Kafka security" path:"hadoop" placeholder:"PATH" help:"File that holds the password of --kafka-ca; or set LADLE_KAFKA_TRUSTSTORE_PASSWORD."`
	KafkaKeystorePasswordFile   string `group:"Kafka security" path:"hadoop" placeholder:"PATH" help:"File that holds the password of --kafka-cert or --kafka-key; or set LADLE_KAFKA_KEYSTORE_PASSWORD."`
	KafkaPlaintext              bool   `group:"Kafka security" help:"Log in without TLS, so that the network can read the rows, and a PLAIN password."`
}

type connectionKey struct {
	flags   string
	brokers string
}

func (f KafkaSecurity) connection(ctx context.Context, env Env, brokers string) (kafka.Config, error) {
	key := connectionKey{fmt.Sprintf("%#v", f), brokers}
	if known, ok := env.clusters[key]; ok {
		return known, nil
	}
	settings, err := f.settings(brokers)
	if err != nil {
		return kafka.Config{}, err
	}
	unusedPassword := f.KafkaAskPassword || f.KafkaPasswordFile != ""
	store := func(kind, file string) func(string, func(string) error) error {
		return func(written string, open func(string) error) error {
			return env.Secrets.Unlock(ctx, secrets.Source{
				Name: "password of Kafka's " + kind, File: file, FileFlag: "--kafka-" + kind + "-password-file",
				Written: written, Variable: "LADLE_KAFKA_" + strings.ToUpper(kind) + "_PASSWORD",
			}, open)
		}
	}
	config, err := settings.Config(clientconfig.Secrets{
		Password: func(written string) (string, error) {
			unusedPassword = false
			return f.kafkaPassword(ctx, env, written)
		},
		TrustStore: store("truststore", f.KafkaTruststorePasswordFile),
		KeyStore:   store("keystore", f.KafkaKeystorePasswordFile),
		Kerberos:   env.Hadoop.Login,
	})
	if err == nil && unusedPassword {
		err = fault.Usagef("a Kafka password needs --kafka-username, and --kafka-sasl with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
	}
	if err == nil {
		config.Shared = env.kafka
		env.clusters[key] = config
	}
	return config, err
}

// kafkaPassword never falls back on the database's.
func (f KafkaSecurity) kafkaPassword(ctx context.Context, env Env, written string) (string, error) {
	password, err := env.Secrets.Read(ctx, secrets.Source{
		Name: "Kafka password", Ask: f.KafkaAskPassword, File: f.KafkaPasswordFile, FileFlag: "--kafka-password-file",
		Written: written, Variable: "LADLE_KAFKA_PASSWORD",
	})
	if err == nil && password == "" {
		err = fault.Usagef("the Kafka user has no password; give --kafka-password-file, --kafka-ask-password or LADLE_KAFKA_PASSWORD")
	}
	return password, err
}

func (f KafkaSecurity) settings(brokers string) (s clientconfig.Settings, err error) {
	var file map[string]string
	if f.KafkaConfig != "" {
		if file, err = settingsfile.ReadProperties("--kafka-config", f.KafkaConfig); err != nil {
			return s, err
		}
	}
	s = clientconfig.New(f.KafkaConfig, file)
	s.Override("--brokers", brokers, "bootstrap.servers")
	s.Override("--kafka-ca", f.KafkaCA, "ssl.truststore.location")
	s.Override("--kafka-cert", f.KafkaCert, "ssl.keystore.location", "ssl.keystore.key")
	s.Override("--kafka-key", f.KafkaKey, "ssl.keystore.key")
	s.Override("--kafka-sasl", f.KafkaSASL, "sasl.mechanism")
	s.Override("--kafka-username", f.KafkaUsername, "sasl.username")
	s.Override("--kafka-service-name", f.KafkaServiceName, "sasl.kerberos.service.name")
	s.Override("--kafka-username", f.KafkaUsername, clientconfig.ClientID)
	s.Override("--kafka-token-url", f.KafkaTokenURL, clientconfig.TokenURL)
	s.Override("--kafka-token-scope", f.KafkaTokenScope, clientconfig.TokenScope)
	s.Override("--kafka-token-ca", f.KafkaTokenCA, clientconfig.TokenAuthority)
	s.Override("--kafka-sasl-extensions", strings.Join(f.KafkaSASLExtensions, ","), clientconfig.TokenExtensions)
	wantsToken := cmp.Or(f.KafkaTokenURL, f.KafkaTokenScope, f.KafkaTokenCA) != "" || len(f.KafkaSASLExtensions) > 0
	if wantsToken && s.Mechanism() != "OAUTHBEARER" {
		return s, fault.Usagef("--kafka-token-url, --kafka-token-scope, --kafka-token-ca and --kafka-sasl-extensions need --kafka-sasl OAUTHBEARER")
	}

	wantsTLS := f.KafkaTLS || cmp.Or(f.KafkaCA, f.KafkaCert, f.KafkaKey) != ""
	wantsLogin := cmp.Or(f.KafkaSASL, f.KafkaUsername, f.KafkaServiceName) != "" || wantsToken
	if wantsTLS && f.KafkaPlaintext {
		return s, fault.Usagef("--kafka-plaintext cannot go with --kafka-tls, --kafka-ca, --kafka-cert or --kafka-key")
	}
	protocol, fileLogsIn := strings.CutPrefix(s.Protocol(), "SASL_")
	switch {
	case f.KafkaPlaintext:
		protocol = "PLAINTEXT"
	case wantsTLS, wantsLogin && !fileLogsIn:
		protocol = "SSL"
	}
	if wantsLogin || fileLogsIn {
		protocol = "SASL_" + protocol
	}
	s.Override("", protocol, "security.protocol")
	return s, nil
}
