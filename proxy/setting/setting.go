// Package setting holds what SET and SHOW work on.
package setting

import (
	"maps"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/proxy/charset"
	"copyfan/router"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Limits on the settings that a client makes up.
const (
	maxSettings   = 1000
	maxValueBytes = 64 << 10
)

// Values are a session's settings at one moment. They never change: With returns
// new ones, so that rolling back is keeping the old.
type Values struct {
	Encoding                    *charset.Encoding
	Format                      value.Settings
	SearchPath                  []string
	ReadOnly                    bool // of this transaction
	DefaultReadOnly             bool
	Isolation, DefaultIsolation string // likewise
	// BackslashEscapes is standard_conforming_strings = off.
	BackslashEscapes          bool
	HideNotices, HideWarnings bool

	DryRun      bool
	OnConflict  targets.Conflict // empty leaves it to the route
	Commit      router.Commit    // likewise
	Verify      targets.Verify   // likewise
	Origin      string           // where the client says that its rows come from
	SkipRepeats string           // "on" or "off", or empty likewise

	changed map[string]string // by lower-case name
}

// Defaults returns the settings of a user's new session.
func Defaults(user string) *Values {
	return &Values{
		Encoding: charset.UTF8, SearchPath: []string{"$user", "public"}, Isolation: readCommitted, DefaultIsolation: readCommitted,
		changed: map[string]string{"session_authorization": user},
	}
}

// Freezes reports whether the tables that the transaction reads must stay as they are. A dry run takes no locks.
func (v *Values) Freezes() bool {
	return (v.Isolation == repeatableRead || v.Isolation == serializable) && !v.DryRun
}

// Get returns a setting's name as PostgreSQL spells it, and its value.
func (v *Values) Get(name string) (spelling, text string, err error) {
	name = strings.ToLower(name)
	def, known := lookup(name)
	text, changed := v.changed[name]
	switch {
	case changed:
	case name == "transaction_read_only":
		text = onOff(v.ReadOnly)
	case name == "transaction_isolation":
		text = v.Isolation
	case name == "transaction_deferrable":
		_, text, _ = v.Get("default_" + name)
	case !known:
		return "", "", unrecognized(name)
	default:
		text = def.initial
	}
	return def.spelling, text, nil
}

// Names lists the settings that have a value, in order.
func (v *Values) Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(definitions)), maps.Keys(v.changed))
	slices.Sort(names)
	return slices.Compact(names)
}

// With returns the settings with one changed.
func (v *Values) With(name, text string) (*Values, error) {
	name = strings.ToLower(name)
	def, known := lookup(name)
	switch {
	case !known && (!strings.Contains(name, ".") || strings.HasPrefix(name, "copyfan.")):
		return nil, unrecognized(name)
	case len(text) > maxValueBytes || len(name) > maxValueBytes || len(v.changed) > maxSettings:
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "a session holds at most %d settings of %d bytes each", maxSettings, maxValueBytes)
	}
	next := *v
	if def.apply != nil {
		var err error
		if text, err = def.apply(&next, change{def.spelling, text}); err != nil {
			return nil, err
		}
	}
	next.changed = maps.Clone(v.changed)
	next.changed[name] = text
	return &next, nil
}

// WithVersion returns the settings of a session that stands for another version of PostgreSQL.
func (v *Values) WithVersion(text, number string) *Values {
	next := *v
	next.changed = maps.Clone(v.changed)
	next.changed["server_version"], next.changed["server_version_num"] = text, number
	return &next
}

// Reset returns the settings with one as it is in initial.
func (v *Values) Reset(name string, initial *Values) (*Values, error) {
	_, text, _ := initial.Get(name) // a made-up setting becomes empty
	return v.With(name, text)
}

// ForTransaction returns the settings with which a transaction starts.
func (v *Values) ForTransaction() *Values {
	if v.ReadOnly == v.DefaultReadOnly && v.Isolation == v.DefaultIsolation {
		return v
	}
	next := *v
	next.ReadOnly, next.Isolation = v.DefaultReadOnly, v.DefaultIsolation
	return &next
}

// InTransactionOf returns v with the transaction modes of other, which RESET ALL leaves alone.
func (v *Values) InTransactionOf(other *Values) *Values {
	next := *v
	next.ReadOnly, next.Isolation, next.changed = other.ReadOnly, other.Isolation, maps.Clone(v.changed)
	for name, text := range other.changed {
		if OfTransaction(name) {
			next.changed[name] = text
		}
	}
	return &next
}

// OfTransaction reports whether a setting ends with the transaction, however it is set.
func OfTransaction(name string) bool {
	return slices.Contains([]string{"transaction_read_only", "transaction_isolation", "transaction_deferrable"}, strings.ToLower(name))
}

// Lost says what a client that gave a setting this value does not get, or is empty.
func (v *Values) Lost(name string) string {
	name = strings.ToLower(name)
	_, text, _ := v.Get(name)
	switch {
	case name == "session_replication_role" && text == "replica":
		return "session_replication_role was skipped: the targets' triggers and foreign keys stay in force"
	case name == "role" && text != "none":
		return "SET ROLE was skipped: the grants of the user who logged in still apply"
	}
	return ""
}

func unrecognized(name string) error {
	err := pgerr.New(pgerr.UndefinedObject, "unrecognized configuration parameter %q", name)
	if strings.HasPrefix(name, "copyfan.") {
		return err.WithHint("The settings are copyfan.dry_run, copyfan.on_conflict, copyfan.commit, copyfan.verify and copyfan.skip_repeats.")
	}
	return err
}
