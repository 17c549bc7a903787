package sqlserver

import (
	"cmp"
	"context"
	"database/sql/driver"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/typed"
)

var (
	// passedOn gives the driver's name for each parameter that it takes.
	passedOn = map[string]string{
		"encrypt": msdsn.Encrypt, "trustservercertificate": msdsn.TrustServerCertificate,
		"hostnameincertificate": msdsn.HostNameInCertificate, "tlsmin": msdsn.TLSMin,
		"applicationintent": msdsn.ApplicationIntent, "multisubnetfailover": msdsn.MultiSubnetFailover,
		"failoverpartner": msdsn.FailoverPartner, "workstationid": msdsn.WorkstationID, "packetsize": msdsn.PacketSize,
	}
	// ignored tune the JDBC drivers, or are read apart from passedOn.
	ignored = strings.Fields(`instancename logintimeout domain applicationname appname selectmethod responsebuffering sendtimeasdatetime
		sendstringparametersasunicode sockettimeout querytimeout locktimeout lastupdatecount usebulkcopyforbatchinsert usecursors
		uselobs usentlmv2 disablestatementpooling statementpoolingcachesize connectretrycount connectretryinterval xopenstates`)
)

const largestPacket = "32767"

// driverConfig turns JDBC's properties into the driver's.
func driverConfig(config db.Config) (msdsn.Config, error) {
	query, given := url.Values{}, config.Parameters
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch value := given[name]; {
		case passedOn[name] != "":
			query.Set(passedOn[name], value)
		case slices.Contains(ignored, name), slices.Contains(tlsProperties, name), name == "ssl" && given[db.JDBCDriver] == db.JTDSDriver:
		case name == "integratedsecurity" && strings.EqualFold(value, "false"), name == "authentication" && strings.EqualFold(value, "SqlPassword"):
		case name == "integratedsecurity", name == "authentication", name == "authenticationscheme":
			return msdsn.Config{}, fault.Usagef(`the URL's %s is not supported; log in with a password, as a SQL login or as DOMAIN\user`, name)
		default:
			return msdsn.Config{}, db.ErrUnknownProperty("databaseName, user, password, instanceName, domain, loginTimeout, trustStore, serverCertificate, " +
				strings.Join(slices.Sorted(maps.Keys(passedOn)), ", "))
		}
	}
	defaultEncryption(query, given)
	switch given["packetsize"] {
	case "-1": // the server's default, which is the driver's too
		query.Del(msdsn.PacketSize)
	case "0":
		query.Set(msdsn.PacketSize, largestPacket)
	}
	if config.Database != "" {
		query.Set(msdsn.Database, config.Database)
	}
	user := config.User
	if domain := given["domain"]; domain != "" {
		user = domain + `\` + user
	}
	location := url.URL{Scheme: "sqlserver", Host: config.Address(), User: url.UserPassword(user, config.Password), RawQuery: query.Encode()}
	if config.Port == 0 {
		location.Host, location.Path = strings.TrimSuffix(net.JoinHostPort(config.Host, ""), ":"), "/"+given["instancename"]
	}
	parsed, err := msdsn.Parse(location.String())
	if err != nil {
		return parsed, fault.Usagef("the database URL: %w", config.Redact(err))
	}
	parsed.DisableRetry = true // a statement that may have run must not run again
	return parsed, finishTLS(parsed.TLSConfig, config)
}

func newDriver(config db.Config) (connectFunc, error) {
	parsed, err := driverConfig(config)
	if err != nil {
		return nil, err
	}
	seconds, err := strconv.ParseUint(cmp.Or(config.Parameters["logintimeout"], "0"), 10, 16)
	if err != nil {
		return nil, fault.Usagef("the URL's loginTimeout must be a number of seconds")
	}
	timeout := cmp.Or(time.Duration(seconds)*time.Second, db.ConnectTimeout)
	return func(ctx context.Context, program string) (driver.Conn, error) {
		named := parsed
		named.AppName = program
		return sqldb.LogIn(ctx, timeout, func(ctx context.Context) (driver.Conn, error) {
			connector, dialer := mssql.NewConnectorConfig(named), &loginDialer{Dialer: net.Dialer{KeepAlive: parsed.KeepAlive}}
			connector.Dialer = dialer
			conn, err := connector.Connect(ctx)
			if err != nil {
				return nil, adviseOnTLS(dialer.withCause(err))
			}
			own, err := typed.As[*mssql.Conn](conn)
			if err != nil {
				_ = conn.Close()
				return nil, err
			}
			return steadyConn{own}, nil
		})
	}, nil
}

// steadyConn keeps its settings, which the driver would reset each time it leaves the pool.
type steadyConn struct{ *mssql.Conn }

func (c steadyConn) ResetSession(context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return nil
}
