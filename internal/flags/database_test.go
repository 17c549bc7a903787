package flags

import (
	"testing"

	"github.com/ladle-cdc/ladle/internal/secrets"
)

func TestVariableServesOneServer(t *testing.T) {
	t.Setenv("LADLE_PASSWORD", "first")
	env := Env{Process: NewProcess(secrets.NewReader(nil, nil))}
	for _, c := range [][2]string{
		{"sqlite:shop.db", "first"},
		{"postgres://app:own@c.example/shop", "own"},
		{"postgres://app@a.example/shop", "first"},
		{"mysql://app@b.example/shop", ""},
		{"postgres://app@a.example/copy", "first"},
		{"mysql://app:first@b.example/shop", "first"},
	} {
		config, err := (&Database{Connect: c[0]}).Config(t.Context(), env, 0)
		if err != nil || config.Password != c[1] {
			t.Errorf("%s has the password %q (%v), want %q", c[0], config.Password, err, c[1])
		}
	}
}
