package config

import (
	"strings"
	"testing"
	"time"
)

func TestValuesPathsAndVariables(t *testing.T) {
	t.Setenv("SECRET", "a: b #c")
	t.Setenv("WRITERS", "4")
	t.Setenv("NOTHING", "null")
	c, err := Parse([]byte("\ufeff"+`
state_dir: state
spool: {quota: 10GB}
lease: 3s
users:
  - name: etl
    password: ${SECRET}
  - name: ${NOTHING}
    password: $${SECRET}
targets:
  local: {type: sqlite, path: try.db}
routes:
  - match: "*"
    writers: ${WRITERS}
    keys: {key: "K#{id}"}
`), "/etc/copyfan")
	if err != nil {
		t.Fatal(err)
	}
	settings, err := Settings[struct {
		Path string `yaml:"path"`
	}](c.Targets["local"])
	if err != nil || settings.Path != "/etc/copyfan/try.db" || c.SpoolDir() != "/etc/copyfan/state/spool" {
		t.Errorf("paths: %q, %q, %v", settings.Path, c.SpoolDir(), err)
	}
	if c.Users[0].Password != "a: b #c" || c.Users[1].Name != "null" || c.Users[1].Password != "${SECRET}" {
		t.Errorf("users: %+v", c.Users)
	}
	if r := c.Routes[0]; r.Writers != 4 || r.Keys["key"] != "K#{id}" || r.At != 13 || c.Spool.Quota != 10<<30 || c.Lease != 3*time.Second {
		t.Errorf("got %+v", c)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const user = "users: [{name: etl, password: x}]\n"
	for text, want := range map[string]string{
		"auth: trust\nlisen: x":                             `line 2: unknown key "lisen"`,
		"auth: trust\nroutes:\n  - match: t\n    write: 2":  `line 4: unknown key "write"`,
		"auth: trust\nroutes:\n  - {match: t, writers: -1}": "line 3: writers cannot be negative",
		"auth: trust\nredis: ${NO_SUCH_VARIABLE}":           "line 2: ${NO_SUCH_VARIABLE} is not set",
		"auth: trust\nspool: {quota: lots}":                 `line 2: "lots" is not a size`,
		"---\nauth: trust\n---\nredis: x":                   "line 3: --- starts a second document",
		"auth: trust\nauth: trust":                          "already defined",
		"":                                                  "needs users",
		"auth: trust\nlisten: ':6543'":                      "only on loopback",
		user + "listen: 0.0.0.0:6543":                       "needs tls",
		"users: [{name: etl}]":                              `line 1: user "etl" needs a password`,
		user + "tls: {cert: a}":                             "both cert and key",
	} {
		c, err := Parse([]byte(text), ".")
		if err == nil {
			err = c.CheckAccess()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestUnknownTargetKeyIsNamed(t *testing.T) {
	c, err := Parse([]byte("targets:\n  a:\n    type: sqlite\n    url: x"), ".")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Settings[struct{}](c.Targets["a"]); err == nil || !strings.Contains(err.Error(), `line 4: unknown key "url"`) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("auth: trust\nspool: {quota: 1GB}\nroutes: [&r {match: t, to: [a]}, {<<: *r}]\ntargets: {a: {type: x}}")
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := Parse([]byte(text), "."); err == nil && (c.Listen == "" || c.StateDir == "") {
			t.Error("a default is missing")
		}
	})
}
