package dynamodb

import (
	"maps"
	"slices"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// bind decides where each attribute of an item comes from.
func (p *plan) bind() error {
	if err := p.bindColumns(p.columns); err != nil {
		return err
	}
	if p.declared != nil {
		if err := p.bindDeclared(); err != nil {
			return err
		}
	}
	return p.bindTemplates()
}

func (p *plan) attribute(name string) *attribute {
	if i := slices.IndexFunc(p.attributes, func(a *attribute) bool { return a.name == name }); i >= 0 {
		return p.attributes[i]
	}
	return nil
}

// add adds an attribute, in place of any of the same name.
func (p *plan) add(a *attribute) {
	a.label = append(value.AppendJSONString(nil, []byte(a.name)), ':')
	a.keyRule = p.rules[a.name]
	switch {
	case a.scalar != "":
	case a.form.isEpoch():
		a.scalar = scalarN
	case a.form == templated:
		a.scalar = scalarS
	}
	if old := p.attribute(a.name); old != nil {
		*old = *a
	} else {
		p.attributes = append(p.attributes, a)
	}
}

func (p *plan) addCopy(name string, s source) {
	a := &attribute{name: name, sources: []source{s}}
	if rule, isKey := p.rules[name]; name == p.ttl && isInstant(&s.typ) && (!isKey || rule.scalar == scalarN) {
		a.form = wholeEpoch
	}
	if a.form == wholeEpoch && slices.Contains(p.key, name) {
		a.form = epoch // rounding would make two keys one
	}
	p.add(a)
	if a.form == wholeEpoch {
		p.add(&attribute{name: exactTTL, form: fraction, sources: a.sources})
	}
}

func (p *plan) bindColumns(columns []targets.Column) error {
	for i, c := range columns {
		name := p.attributeFor(c.Name, columns)
		if p.attribute(name) != nil {
			return pgerr.New(pgerr.DuplicateColumn, "two columns would fill attribute %q", name)
		}
		p.addCopy(name, source{column: c.Name, typ: c.Type, at: i})
	}
	return nil
}

// bindDeclared adds what CREATE TABLE implies: defaults, NOT NULL and a hidden key.
func (p *plan) bindDeclared() error {
	for _, c := range p.declared.Columns {
		if p.attribute(c.Name) == nil {
			if p.spec.Picks && !slices.Contains(p.declared.Key, c.Name) {
				continue
			}
			constant, err := c.defaultValue(slices.Contains(p.declared.Key, c.Name))
			if err != nil {
				return err
			}
			p.addCopy(c.Name, source{column: c.Name, typ: c.Type, at: -1, constant: constant, varies: c.Default == nowDefault})
		}
		p.attribute(c.Name).required = c.NotNull
	}
	switch _, hidden := p.declared.splitKey(); {
	case len(p.declared.Key) == 0:
		p.add(&attribute{name: hiddenKey, form: generated})
	case len(hidden) > 0:
		a := &attribute{name: hiddenKey, form: joined, literals: []string{""}}
		if p.declared.Equated {
			a.form = equated
		}
		for _, name := range hidden {
			a.sources, a.literals = append(a.sources, p.attribute(name).sources[0]), append(a.literals, "#")
		}
		a.literals[len(a.sources)] = ""
		p.add(a)
	}
	return nil
}

// defaultValue is what a load that leaves the column out stores in it; nil is NULL.
func (c *declaredColumn) defaultValue(inKey bool) ([]byte, error) {
	switch {
	case c.Default == "":
		return nil, nil
	case c.Default == constantDefault:
		return append([]byte{}, c.Constant...), nil
	case c.Default == nowDefault && !inKey: // a key must come out the same when a load is resumed
		t := c.Type
		if !isInstant(&t) && !t.Is(value.Time, value.TimeTZ) {
			t = value.Type{Kind: value.TimestampTZ}
		}
		return value.NewParser(t, &value.Settings{Now: time.Now()}).Text(nil, []byte("now"))
	}
	return nil, pgerr.New(pgerr.FeatureNotSupported, "DynamoDB cannot generate the default of column %q", c.Name).
		WithHint("Give the column's values in the input.")
}

func (p *plan) bindTemplates() error {
	var made []*attribute // added last, so that every template reads columns, not another's result
	for _, name := range slices.Sorted(maps.Keys(p.spec.Options.Keys)) {
		a, err := p.template(p.attributeFor(name, nil), p.spec.Options.Keys[name])
		if err != nil {
			return err
		}
		made = append(made, a)
	}
	for _, a := range made {
		p.add(a)
	}
	return nil
}

func (p *plan) template(name, text string) (*attribute, error) {
	literals, columns, err := parseTemplate(text)
	if err != nil {
		return nil, pgerr.New(pgerr.ConfigFileError, "key template of %q: %v", name, err)
	}
	a := &attribute{name: name, form: templated, literals: literals}
	replaced := p.attribute(name)
	for _, column := range columns {
		from := p.attribute(p.attributeFor(column, p.columns))
		if from == nil || len(from.sources) != 1 {
			return nil, pgerr.New(pgerr.UndefinedColumn, "the key template of %q needs column %q, which the input does not have", name, column)
		}
		if from == replaced {
			replaced = nil
		}
		a.sources = append(a.sources, from.sources[0])
	}
	if replaced != nil {
		return nil, pgerr.New(pgerr.DuplicateColumn, "attribute %q has both a column and a key template that does not use it", name)
	}
	return a, nil
}

// bindKey finds the table's key among the attributes, and refuses key types that no row could meet.
func (p *plan) bindKey() error {
	for _, name := range p.key {
		a := p.attribute(name)
		if a == nil {
			return pgerr.New(pgerr.NotNullViolation, "no column fills attribute %q, a key of table %q", name, p.name).WithClass(pgerr.Fatal).
				WithHint("Name it in the column list, or give the route a template for it under `keys`.")
		}
		a.required = true
		p.keyParts = append(p.keyParts, a)
	}
	for _, a := range p.attributes {
		if a.form == copied && !fitsScalar(&a.sources[0].typ, a.scalar) {
			return pgerr.New(pgerr.DatatypeMismatch, "column %q is of type %s, but attribute %q is a key of %s with DynamoDB type %s",
				a.column(), a.sources[0].typ, a.name, a.keyOf, a.scalar).WithColumn(a.column()).WithHint("Declare the column as %s.", a.columnType())
		}
	}
	return nil
}

func fitsScalar(t *value.Type, s scalar) bool {
	switch s {
	case scalarS:
		return !t.Is(value.Bytea)
	case scalarN:
		return isNumber(t) || isText(t)
	case scalarB:
		return t.Is(value.Bytea)
	}
	return true
}
