package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readDocument refuses keys after a second ---, which would be left unread.
func readDocument(text []byte) (*yaml.Node, error) {
	var root, next yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	err := documents.Decode(&root)
	for err == nil {
		if err = documents.Decode(&next); err == nil && next.Content[0].ShortTag() != "!!null" {
			return nil, Line(next.Line).Errorf("--- starts a second document, and the config must be one")
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return &root, err
}

var variable = regexp.MustCompile(`\$?\$\{\w+\}`)

// expand replaces ${VAR} in values that are already parsed, so that no variable
// can change the file's structure. $${VAR} is the text ${VAR}.
func expand(node *yaml.Node) (err error) {
	for _, child := range node.Content {
		if err := expand(child); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode || !variable.MatchString(node.Value) {
		return nil
	}
	node.Value = variable.ReplaceAllStringFunc(node.Value, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		text, set := os.LookupEnv(reference[2 : len(reference)-1])
		if !set {
			err = Line(node.Line).Errorf("%s is not set in the environment", reference)
		}
		return text
	})
	// The result may be a number or a boolean, but is never null.
	if node.Tag, node.Style = "", 0; node.ShortTag() == "!!null" {
		node.Tag = "!!str"
	}
	return err
}

// decode fills a struct, and refuses keys that it has no field for.
func decode[T any](node *yaml.Node, dir string, into *T) error {
	if node.Kind == yaml.DocumentNode {
		node = node.Content[0]
	}
	if node.IsZero() {
		return nil
	}
	if err := checkKeys(node, reflect.TypeFor[T](), dir); err != nil {
		return err
	}
	return node.Decode(into)
}

// checkKeys walks a node beside its Go type. It also anchors paths in dir.
func checkKeys(node *yaml.Node, t reflect.Type, dir string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			if err := checkKeys(item, t.Elem(), dir); err != nil {
				return err
			}
		}
	case t.Kind() == reflect.Struct && node.Kind == yaml.MappingNode:
		fields := fieldsOf(t)
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := pair[0], pair[1]
			field, known := fields[key.Value]
			switch {
			case key.ShortTag() == "!!merge" && value.Kind == yaml.AliasNode:
				continue // its keys were checked where it was defined
			case !known:
				return Line(key.Line).Errorf("unknown key %q; the keys here are %s", key.Value, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
			case strings.HasPrefix(value.Value, "-") && field.Kind() != reflect.String:
				return Line(key.Line).Errorf("%s cannot be negative", key.Value)
			case field.Kind() == reflect.Slice && value.Kind == yaml.ScalarNode && value.ShortTag() != "!!null":
				return Line(key.Line).Errorf("%s must be a list, as in %s: [a, b]", key.Value, key.Value)
			case isPath(key.Value) && value.Kind == yaml.ScalarNode && value.Value != "" && !filepath.IsAbs(value.Value):
				absolute, err := filepath.Abs(filepath.Join(dir, value.Value))
				if err != nil {
					return err
				}
				value.Value = absolute
			}
			if err := checkKeys(value, field, dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func isPath(key string) bool {
	return slices.Contains([]string{"path", "dir", "cert", "key"}, key) || strings.HasSuffix(key, "_dir") || strings.HasSuffix(key, "_file")
}

func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case option == "inline":
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

// Settings reads a target's keys into the Config of its type's package.
func Settings[T any](t Target) (T, error) {
	var entry struct {
		Type     string `yaml:"type"`
		Settings T      `yaml:",inline"`
	}
	err := decode(&t.node, t.dir, &entry)
	return entry.Settings, err
}

// UnmarshalYAML keeps the entry for Settings.
func (t *Target) UnmarshalYAML(node *yaml.Node) error {
	var head struct {
		Type string `yaml:"type"`
	}
	err := node.Decode(&head)
	*t = Target{At: Line(node.Line), Type: head.Type, node: *node}
	_ = node.Decode(&t.keys) // Settings reports what is wrong with them
	return err
}

// UnmarshalYAML notes the entry's line.
func (r *Route) UnmarshalYAML(node *yaml.Node) error {
	type route Route
	r.At = Line(node.Line)
	return node.Decode((*route)(r))
}

// UnmarshalYAML notes the entry's line.
func (u *User) UnmarshalYAML(node *yaml.Node) error {
	type user User
	u.At = Line(node.Line)
	return node.Decode((*user)(u))
}

// Size is a number of bytes, written as PostgreSQL writes one: 512kB, 64MB, 10GB, 1TB.
type Size int64

var sizeText = regexp.MustCompile(`(?i)^(\d+) ?(?:([kmgt])i?)?b?$`)

// UnmarshalYAML reads a size.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	if parts := sizeText.FindStringSubmatch(node.Value); parts != nil {
		shift := 0
		if parts[2] != "" {
			shift = 10 * (1 + strings.Index("kmgt", strings.ToLower(parts[2])))
		}
		if n, err := strconv.ParseInt(parts[1], 10, 64-shift); err == nil {
			*s = Size(n << shift)
			return nil
		}
	}
	return fmt.Errorf("line %d: %q is not a size such as 64MB or 10GB", node.Line, node.Value)
}
