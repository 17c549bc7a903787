package flags

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ladle-cdc/ladle/internal/certs"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/registry"
	"github.com/ladle-cdc/ladle/internal/secrets"
)

// Registry names a Confluent schema registry.
type Registry struct {
	SchemaRegistry                  List   `group:"Schema registry" placeholder:"URL,..." help:"Write records in the Confluent framing, or read another producer's."`
	SchemaRegistryUsername          string `group:"Schema registry" placeholder:"NAME" help:"User or API key, for basic authentication."`
	SchemaRegistryPasswordFile      string `group:"Schema registry" path:"hadoop" placeholder:"PATH" help:"File with its password; or set LADLE_SCHEMA_REGISTRY_PASSWORD."`
	SchemaRegistryAskPassword       bool   `group:"Schema registry" help:"Ask for that password."`
	SchemaRegistryCA                string `group:"Schema registry" path:"local" placeholder:"PATH" help:"Authorities to trust instead of the system's: PEM, JKS or PKCS12."`
	SchemaRegistryCert              string `group:"Schema registry" path:"local" placeholder:"PATH" help:"Client certificate, or a key store that holds it."`
	SchemaRegistryKey               string `group:"Schema registry" path:"local" placeholder:"PATH" help:"Its private key, if that is in another file."`
	SchemaRegistryStorePasswordFile string `group:"Schema registry" path:"hadoop" placeholder:"PATH" help:"File with the password of those files; or set LADLE_SCHEMA_REGISTRY_STORE_PASSWORD."`
}

// schemaRegistry gives nil if none is named.
func (f Registry) schemaRegistry(ctx context.Context, env Env) (remote *sr.Client, err error) {
	hasPassword := f.SchemaRegistryPasswordFile != "" || f.SchemaRegistryAskPassword
	hasCertificates := cmp.Or(f.SchemaRegistryCA, f.SchemaRegistryCert, f.SchemaRegistryKey) != ""
	switch {
	case hasPassword && f.SchemaRegistryUsername == "":
		return nil, fault.Usagef("the schema registry's password needs --schema-registry-username")
	case len(f.SchemaRegistry) == 0 && (hasCertificates || f.SchemaRegistryUsername != ""):
		return nil, fault.Usagef("--schema-registry is missing; give the URL that the other --schema-registry flags are for")
	case len(f.SchemaRegistry) == 0:
		return remote, nil
	}
	config := registry.RemoteConfig{URLs: f.SchemaRegistry, Username: f.SchemaRegistryUsername}
	if config.Username != "" {
		config.Password, err = env.Secrets.Read(ctx, secrets.Source{
			Name: "schema registry password", Ask: f.SchemaRegistryAskPassword, File: f.SchemaRegistryPasswordFile,
			FileFlag: "--schema-registry-password-file", Variable: "LADLE_SCHEMA_REGISTRY_PASSWORD",
		})
	}
	if err == nil && hasCertificates {
		config.TLS, err = f.registryTLS(ctx, env)
	}
	if err != nil {
		return nil, err
	}
	return registry.NewRemote(config)
}

func (f Registry) registryTLS(ctx context.Context, env Env) (*tls.Config, error) {
	config := new(tls.Config)
	return config, env.Secrets.Unlock(ctx, secrets.Source{
		Name: "password of the schema registry's key store", File: f.SchemaRegistryStorePasswordFile,
		FileFlag: "--schema-registry-store-password-file", Variable: "LADLE_SCHEMA_REGISTRY_STORE_PASSWORD",
	}, func(password string) (err error) {
		if config.RootCAs, err = certs.Trust(f.SchemaRegistryCA, password); err != nil {
			return fmt.Errorf("--schema-registry-ca: %w", err)
		}
		identity := certs.Identity{Certificate: f.SchemaRegistryCert, Key: f.SchemaRegistryKey, StorePassword: password, KeyPassword: password}
		if config.GetClientCertificate, err = identity.Presenter(); err != nil {
			return fmt.Errorf("--schema-registry-cert: %w", err)
		}
		return nil
	})
}
