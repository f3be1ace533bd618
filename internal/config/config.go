// Package config reads and checks copyfan's YAML file. docs/configuration.md describes each key.
package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"go.yaml.in/yaml/v3"
)

// Defaults that do not belong to one package.
const (
	DefaultListen    = "127.0.0.1:6543"
	DefaultStateDir  = "copyfan-data"
	DefaultRetention = 7 * 24 * time.Hour
)

// Config is the whole file.
type Config struct {
	Listen   string `yaml:"listen"`
	HTTP     string `yaml:"http"`
	StateDir string `yaml:"state_dir"`
	Redis    string `yaml:"redis"`
	Upstream string `yaml:"upstream"`
	Spool    Spool  `yaml:"spool"`
	LogLevel string `yaml:"log_level"`

	// Workbench is auto, off or a URL. WorkbenchExtensions may be created there though they are not trusted.
	Workbench           string   `yaml:"workbench"`
	WorkbenchExtensions []string `yaml:"workbench_extensions"`

	TLS *TLS `yaml:"tls"`
	// InsecureWithoutTLS allows an address other than loopback with no TLS.
	InsecureWithoutTLS bool   `yaml:"insecure_without_tls"`
	Auth               string `yaml:"auth"`
	Users              []User `yaml:"users"`

	S3      S3                `yaml:"s3"`
	Targets map[string]Target `yaml:"targets"`
	Routes  []Route           `yaml:"routes"`
	Ingest  []Ingest          `yaml:"ingest"`

	Limits        Limits        `yaml:"limits"`
	Lease         time.Duration `yaml:"lease"`
	RetryDeadline time.Duration `yaml:"retry_deadline"`
	Retention     time.Duration `yaml:"retention"`

	ProgressInterval time.Duration `yaml:"progress_interval"`
}

// Spool says where rows wait for their commit.
type Spool struct {
	Dir   string `yaml:"dir"`
	Quota Size   `yaml:"quota"`
	// S3 is where replicas with no shared volume find one another's loads.
	S3         string `yaml:"s3"`
	S3Region   string `yaml:"s3_region"`
	S3Endpoint string `yaml:"s3_endpoint"`
}

// S3 says where COPY FROM 's3://...' and `copyfan load` find their objects.
type S3 struct {
	Region   string `yaml:"region"`
	Endpoint string `yaml:"endpoint"` // of a store other than Amazon's
}

// TLS is the server's certificate.
type TLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// Limits bound what clients may take. Zero is the default.
type Limits struct {
	Memory             Size          `yaml:"memory"`
	Connections        int           `yaml:"connections"`
	ConnectionsPerUser int           `yaml:"connections_per_user"`
	Unauthenticated    int           `yaml:"unauthenticated"`
	MessageSize        Size          `yaml:"message_size"`
	RowSize            Size          `yaml:"row_size"`
	Borrowed           Size          `yaml:"borrowed"`
	LoginTime          time.Duration `yaml:"login_time"`
	IdleInCopy         time.Duration `yaml:"idle_in_copy"`
	IdleInTransaction  time.Duration `yaml:"idle_in_transaction"`
	ShutdownTime       time.Duration `yaml:"shutdown_time"`
}

// User is a login and its grants.
type User struct {
	At       Line     `yaml:"-"`
	Name     string   `yaml:"name"`
	Password string   `yaml:"password"`
	Tables   []string `yaml:"tables"`
	Sources  []string `yaml:"sources"` // S3 prefixes and directories
	Admin    bool     `yaml:"admin"`
	// DDL and Truncate default to whether Tables has "*".
	DDL      *bool `yaml:"ddl"`
	Truncate *bool `yaml:"truncate"`
	// FullUpstream gives the user all the rights of the upstream's login.
	FullUpstream bool `yaml:"full_upstream"`
}

// Route is one entry of routes.
type Route struct {
	At            Line              `yaml:"-"`
	Match         string            `yaml:"match"`
	Database      string            `yaml:"database"`
	To            []string          `yaml:"to"`
	Table         string            `yaml:"table"`
	Columns       string            `yaml:"columns"`
	SchemaFile    string            `yaml:"schema_file"`
	OnConflict    string            `yaml:"on_conflict"`
	Commit        string            `yaml:"commit"`
	Writers       int               `yaml:"writers"`
	Verify        string            `yaml:"verify"`
	SkipRepeats   bool              `yaml:"skip_repeats"`
	Keys          map[string]string `yaml:"keys"`
	MaxWriteUnits int               `yaml:"max_write_units"`
	SoleWriter    bool              `yaml:"sole_writer"`
	BulkImport    bool              `yaml:"bulk_import"`
	Analyze       bool              `yaml:"analyze"`
	Vacuum        bool              `yaml:"vacuum"`
}

// Ingest is one entry of ingest: the objects that a queue announces, and the COPY that loads them.
type Ingest struct {
	Queue      string        `yaml:"queue"`
	Match      string        `yaml:"match"`
	Table      string        `yaml:"table"`
	User       string        `yaml:"user"`
	Database   string        `yaml:"database"`
	Options    string        `yaml:"options"`
	GatherTime time.Duration `yaml:"gather_time"`
	GatherSize Size          `yaml:"gather_size"`
}

// Target is one entry of targets. Its other keys depend on its type: see Settings.
type Target struct {
	At   Line
	Type string

	node yaml.Node
	keys map[string]string
	dir  string
}

// Line is where in the file an entry starts.
type Line int

// Errorf returns an error that names the line.
func (l Line) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: "+format, append([]any{l}, args...)...) //nolint:forbidigo // fmt's own signature
}

// Load reads a file. Paths in it are relative to its directory.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := Parse(text, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// bareStar finds a table pattern that YAML takes for an alias.
var bareStar = regexp.MustCompile(`(match|tables?): *\[? *\*`)

// Parse reads a file's text, given the directory that its paths are relative to.
func Parse(text []byte, dir string) (*Config, error) {
	root, err := readDocument(text)
	if err != nil {
		if bareStar.Match(text) {
			return nil, fmt.Errorf(`%w; a pattern that starts with * needs quotes, as in "*"`, err)
		}
		return nil, err
	}
	var c Config
	if err := expand(root); err != nil {
		return nil, err
	}
	if err := decode(root, dir, &c); err != nil {
		return nil, err
	}
	for name, target := range c.Targets {
		target.dir = dir
		c.Targets[name] = target
	}
	c.Listen = cmp.Or(c.Listen, DefaultListen)
	c.StateDir = cmp.Or(c.StateDir, filepath.Join(dir, DefaultStateDir))
	c.Retention = cmp.Or(c.Retention, DefaultRetention)
	return &c, nil
}

// Embedded is the config of a server that has none: every table goes to a SQLite file.
func Embedded(stateDir string) (*Config, error) {
	c, err := Parse([]byte(`{auth: trust, targets: {local: {type: sqlite, path: copyfan.db}}, routes: [{match: "*", to: [local]}]}`), stateDir)
	if err == nil {
		c.StateDir = stateDir
	}
	return c, err
}

// SpoolDir is spool.dir, or its default.
func (c *Config) SpoolDir() string { return cmp.Or(c.Spool.Dir, filepath.Join(c.StateDir, "spool")) }
