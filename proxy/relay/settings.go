package relay

import (
	"context"
	"slices"
	"strings"

	"copyfan/proxy/setting"
)

var (
	// meaningful settings decide what text means, so the server always has the client's.
	meaningful = strings.Fields("datestyle timezone intervalstyle search_path extra_float_digits bytea_output array_nulls transform_null_equals")
	// optional settings keep the server's own value until the client gives one.
	optional = strings.Fields("application_name statement_timeout lock_timeout client_min_messages check_function_bodies xmloption row_security synchronous_commit " +
		"default_text_search_config quote_all_identifiers")
)

// setAll resets a setting whose value is null.
const setAll = `SELECT pg_catalog.set_config(key, value, false) FROM pg_catalog.json_each_text($1)`

func (s *Session) applySettings(ctx context.Context) error {
	values := s.client.Settings()
	if values == s.applied {
		return nil
	}
	// The server must read strings as copyfan has. Compiling copyfan's own queries would take longer than running them.
	wanted := map[string]*string{"standard_conforming_strings": new("on"), "jit": new("off")}
	for _, name := range s.sent {
		wanted[name] = nil
	}
	for _, name := range values.Names() {
		_, text, _ := values.Get(name)
		_, initial, _ := setting.Defaults("").Get(name)
		// Row security policies trust names with a dot.
		custom := strings.Contains(name, ".") && !strings.HasPrefix(name, "copyfan.") && s.client.FullRights()
		if slices.Contains(meaningful, name) || text != initial && (custom || slices.Contains(optional, name)) {
			if wanted[name] = &text; !slices.Contains(s.sent, name) {
				s.sent = append(s.sent, name)
			}
		}
	}
	s.applied, s.setSince = nil, s.begun
	if s.encoding != values.Encoding.Name {
		if _, err := s.Do(ctx, "SET client_encoding = '"+values.Encoding.Name+"'"); err != nil {
			return err
		}
	}
	if _, err := Ask(ctx, s, setAll, wanted); err != nil {
		return err
	}
	s.applied = values
	return nil
}

// ForgetSettings follows whatever may have changed the server's.
func (s *Session) ForgetSettings() { s.applied = nil }

// Meaningful returns the names of the settings that decide what text means.
func Meaningful() []string { return meaningful }
