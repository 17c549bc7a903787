package main

import "github.com/ladle-cdc/ladle/internal/kerberos"

// kerberosFlags give the process its one login, for HDFS, the metastore and Kafka.
type kerberosFlags struct {
	Keytab    string `path:"local" placeholder:"FILE" help:"Log in to Kerberos with this keytab. Default: the ticket that kinit left."`
	Principal string `placeholder:"NAME" help:"The Kerberos principal, if the keytab has several."`
}

// login is the present one when no flag is given, so that a saved job runs
// with that of the command that runs it.
func (f kerberosFlags) login(present *kerberos.Login) *kerberos.Login {
	if f == (kerberosFlags{}) {
		return present
	}
	return kerberos.New(kerberos.Config(f))
}
