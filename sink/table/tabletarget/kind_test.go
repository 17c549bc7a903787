package tabletarget

import (
	"testing"

	"github.com/ladle-cdc/ladle/internal/db"
)

func TestDifferentTargetsHaveDifferentIdentities(t *testing.T) {
	seen := map[string]string{}
	for _, url := range []string{
		"mysql://app@localhost/shop", "mysql://app@localhost/shop?socket=/run/a.sock", "mysql://app@localhost/shop?socket=/run/b.sock",
		"jdbc:mariadb://localhost/shop?user=app&localSocket=/run/c.sock",
		"postgres://app@db/shop", "postgres://app@db/shop?currentSchema=a", "postgres://other@db/shop", "postgres://app@db:5433/shop",
	} {
		connection, err := db.ParseURL(url)
		if err != nil {
			t.Fatal(err)
		}
		identity := identify(connection, "")
		if seen[identity] != "" {
			t.Errorf("%s and %s share the identity %s", seen[identity], url, identity)
		}
		seen[identity] = url
	}
}
