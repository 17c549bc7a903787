package db2

import (
	"database/sql/driver"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/db/odbc"
	"github.com/ladle-cdc/ladle/internal/fault"
)

func logIn(t *testing.T, password string, connect func(attributes string) error) error {
	config, err := db.ParseURL("jdbc:db2://127.0.0.1:50000/SHOP:user=app;loginTimeout=1;odbcDriver={/opt/a;b/libdb2o.so};")
	dbtest.Check(t, err)
	config.Password = password
	_, err = open(t.Context(), config, func(attributes string) (driver.Conn, error) { return nil, connect(attributes) })
	return err
}

// IBM's CLI driver 12.1 sends braces as they are, and drops blanks at the start of a value.
func TestPasswordReachesTheDriverAsItIs(t *testing.T) {
	for _, password := range []string{"a{b}c", "{x}", "x}}", "{x", "a=b "} {
		var sent string
		_ = logIn(t, password, func(attributes string) error { sent = attributes; return errors.New("refused") })
		if !strings.HasPrefix(sent, "Driver={/opt/a;b/libdb2o.so};") || !strings.Contains(sent, ";PWD="+password+";") {
			t.Errorf("password %q went as %s", password, sent)
		}
	}
	for _, password := range []string{"hunter;Security=none", " hunter"} {
		err := logIn(t, password, func(string) error { return errors.New("it was sent") })
		if dbtest.Mentions(t, err, "password has a semicolon or starts with a blank"); strings.Contains(err.Error(), "hunter") {
			t.Errorf("the password shows in %v", err)
		}
	}
}

// The errors are those that IBM's CLI driver 12.1 gives, without their middles, once its ConnectTimeout is over.
func TestDriversOwnErrorIsShown(t *testing.T) {
	communication := func(function, code string) *odbc.Error {
		return &odbc.Error{State: "08001", Native: -30081, Message: `[IBM][CLI Driver] SQL30081N  A communication error has been detected. ` +
			`Communication function detecting the error: "` + function + `".  Protocol specific error code(s): "` + code + `", "*", "*".  SQLSTATE=08001`}
	}
	for name, c := range map[string]struct {
		err       *odbc.Error
		transient bool
		advice    string
	}{
		"closed port":      {communication("selectForConnectTimeout", "115"), true, ""},
		"broken handshake": {communication("sqlccSSLSocketSetup", "420"), true, ""},
		"bad certificate":  {communication("sqlccSSLSocketSetup", "414"), false, "sslCertLocation"},
		"bad signature":    {communication("sqlccSSLSocketSetup", "413"), false, "sslCertLocation"},
		"wrong host name":  {&odbc.Error{State: "08001", Native: -20576, Message: "[IBM][CLI Driver] SQL20576N"}, false, "host name"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := logIn(t, "secret", func(string) error { time.Sleep(1100 * time.Millisecond); return c.err })
			if dbtest.Mentions(t, err, "[IBM][CLI Driver]", c.advice); fault.IsTransient(err) != c.transient {
				t.Errorf("%v: want transient to be %v", err, c.transient)
			}
		})
	}
}
