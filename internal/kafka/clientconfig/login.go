package clientconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kerberos"
)

const (
	jaasConfig  = "sasl.jaas.config"
	oauthModule = "OAuthBearerLoginModule"
)

// modules are the login modules, with their options in lower case.
var modules = map[string][]string{
	"":                 nil,
	"PlainLoginModule": {"username", "password", "servicename"},
	"ScramLoginModule": {"username", "password", "servicename", "tokenauth"},
	"Krb5LoginModule": strings.Fields(`usekeytab keytab principal useticketcache ticketcache servicename
		storekey renewtgt renewticket donotprompt debug refreshkrb5config client isinitiator`),
	oauthModule: strings.Fields(`clientid clientsecret scope ssl.protocol ssl.truststore.location ssl.truststore.password ssl.truststore.type
		ssl.truststore.certificates ssl.keystore.location ssl.keystore.password ssl.keystore.type ssl.key.password`),
	"IAMLoginModule": strings.Fields(`awsprofilename awsrolearn awsrolesessionname awsroleexternalid awsstsregion
		awsdebugcreds awsmaxretries awsmaxbackofftimems`),
}

// Mechanism is the sasl.mechanism, or Java's default.
func (s Settings) Mechanism() string {
	return strings.ToUpper(cmp.Or(s.values["sasl.mechanism"], "GSSAPI"))
}

func (s Settings) login(secrets Secrets) (*kafka.Login, error) {
	mechanism := s.Mechanism()
	if !slices.Contains([]string{"GSSAPI", "OAUTHBEARER", "AWS_MSK_IAM"}, mechanism) && kafka.PasswordLogin(mechanism, "", "", false) == nil {
		return nil, s.refuse("sasl.mechanism", "it must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, GSSAPI, OAUTHBEARER or AWS_MSK_IAM")
	}
	entry, err := parseJAAS(s.values[jaasConfig])
	if err != nil {
		return nil, s.refuse(jaasConfig, "%w", err)
	}
	options, known := modules[entry.module]
	if !known {
		return nil, s.refuse(jaasConfig, "its module must be PlainLoginModule, ScramLoginModule, Krb5LoginModule, OAuthBearerLoginModule or IAMLoginModule")
	}
	for option := range entry.options {
		if !slices.Contains(options, option) { // not named, as it may be the end of a password
			return nil, s.refuse(jaasConfig, "it has an option that Ladle cannot honour; those of %s are %s", entry.module, strings.Join(options, ", "))
		}
	}
	user := cmp.Or(s.values["sasl.username"], entry.options["username"])
	switch {
	case mechanism == "OAUTHBEARER":
		return s.oauthLogin(entry, secrets)
	case mechanism == "AWS_MSK_IAM" && user != "":
		return nil, fault.Usagef("the AWS_MSK_IAM login to Kafka takes no user; choose the identity with AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case mechanism == "AWS_MSK_IAM":
		return awsLogin(entry), nil
	case mechanism == "GSSAPI" && user != "":
		return nil, fault.Usagef("a Kafka user's password needs --kafka-sasl or sasl.mechanism to be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	case mechanism == "GSSAPI":
		return s.kerberosLogin(entry, secrets.Kerberos)
	case user == "":
		return nil, fault.Usagef("the %s login to Kafka has no user; give --kafka-username", mechanism)
	}
	password, err := secrets.Password(cmp.Or(s.values["sasl.password"], entry.options["password"]))
	if err != nil {
		return nil, err
	}
	return kafka.PasswordLogin(mechanism, user, password, entry.isOn("tokenauth")), nil
}

func (s Settings) kerberosLogin(entry jaas, process *kerberos.Login) (*kafka.Login, error) {
	config := kerberos.Config{
		Keytab:    s.values["sasl.kerberos.keytab"],
		Principal: cmp.Or(s.values["sasl.kerberos.principal"], entry.options["principal"]),
	}
	if entry.isOn("usekeytab") {
		config.Keytab = cmp.Or(config.Keytab, strings.TrimPrefix(entry.options["keytab"], "file:"))
	}
	if entry.options["ticketcache"] != "" && config.Keytab == "" {
		return nil, s.refuse(jaasConfig, "Ladle takes the ticket cache from KRB5CCNAME; set that, and remove ticketCache")
	}
	return kafka.KerberosLogin(process.OrDefault().With(config), cmp.Or(s.values["sasl.kerberos.service.name"], entry.options["servicename"], "kafka")), nil
}
