package catalog

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
)

// run is one execution of a join.
type run struct {
	*join
	session Session
	given   []*string // the join's values
	tables  []Table   // that the query may be about
	visible []string  // the OIDs of those that a bare name means
}

// combination has a subject for each of the first sources.
type combination []subject

func (j *join) rows(ctx context.Context, s Session) ([][]*string, error) {
	r := &run{join: j, session: s}
	for _, v := range j.values {
		text, err := s.Evaluate(ctx, v.expr, v.typ)
		if err == nil && text != nil && v.lookup != "" {
			text, err = r.lookUp(ctx, v.lookup, *text)
		}
		if err != nil {
			return nil, err
		}
		r.given = append(r.given, text)
	}
	// With no row from the types alone, it does not matter which tables there are.
	if r.typesRuleOutAll() {
		return r.result(nil)
	}
	if err := r.findTables(ctx); err != nil {
		return nil, err
	}
	matches, err := r.combine()
	if err != nil {
		return nil, err
	}
	return r.result(matches)
}

// lookUp returns the OID of a type or a table. For one that is missing, the casts fail and the functions give NULL.
func (r *run) lookUp(ctx context.Context, how, text string) (*string, error) {
	var err error
	if strings.HasSuffix(how, "regtype") {
		if t := typeNamed(text); t.oid != 0 {
			return new(number(t.oid)), nil
		}
		err = pgerr.New(pgerr.UndefinedObject, "type %q does not exist", text)
	} else if name, invalid := statement.ParseName(text); invalid != nil {
		return nil, invalid
	} else if t, failed := r.find(ctx, name); failed == nil {
		return new(oidOf(t.Schema, t.Name)), nil
	} else if err = failed; !isHidden(err) {
		return nil, err
	}
	if strings.HasPrefix(how, "to_") {
		return nil, nil
	}
	return nil, err
}

// isHidden is true of a table that is missing or outside the user's grants, which look alike.
func isHidden(err error) bool {
	return pgerr.Is(err, pgerr.UndefinedTable) || pgerr.Is(err, pgerr.InsufficientPrivilege)
}

func (r *run) find(ctx context.Context, name statement.Name) (Table, error) {
	t, err := r.session.Find(ctx, name)
	if err != nil {
		return t, err
	}
	if !slices.ContainsFunc(r.tables, func(known Table) bool { return known.Schema == t.Schema && known.Name == t.Name }) {
		r.tables = append(r.tables, t)
	}
	if name.Schema == "" {
		r.visible = append(r.visible, oidOf(t.Schema, t.Name))
	}
	return t, nil
}

// findTables looks for each name in the schemas that the query gives, or else in all that it can mean.
func (r *run) findTables(ctx context.Context) error {
	names, schemas := r.named(tableName), r.named(schemaName)
	if schemas == nil && names != nil && !slices.ContainsFunc(r.tests, r.wantsVisible) {
		var err error
		if schemas, err = r.session.Schemas(ctx); err != nil {
			return err
		}
	} else if schemas == nil {
		schemas = r.session.SearchPath()
	}
	var wanted []statement.Name
	for _, t := range r.tables {
		wanted = append(wanted, statement.Name{Table: t.Name})
	}
	for _, name := range names {
		for _, schema := range append([]string{""}, schemas...) {
			wanted = append(wanted, statement.Name{Schema: schema, Table: name})
		}
	}
	if !r.confined() {
		all, err := r.session.List(ctx)
		if err != nil {
			return err
		}
		for _, name := range all {
			wanted = append(wanted, name, statement.Name{Table: name.Table})
		}
	}
	for _, name := range wanted {
		if _, err := r.find(ctx, name); err != nil && !isHidden(err) {
			return err
		}
	}
	return nil
}

// wantsVisible reports whether a test passes only what is on the search path.
func (r *run) wantsVisible(t test) bool {
	if t.left.role != visibility || t.op != "=" || len(t.right) != 1 || t.right[0].source != given {
		return false
	}
	wanted := r.given[t.right[0].value]
	return wanted != nil && *wanted == "t"
}

// named returns the values that the tests want in fields of that role.
func (r *run) named(of role) (names []string) {
	for _, t := range r.tests {
		for _, right := range t.right {
			if t.op == "=" && t.left.role == of && right.source == given && r.given[right.value] != nil && *r.given[right.value] != "" {
				names = append(names, *r.given[right.value])
			}
		}
	}
	return names
}

func (r *run) subjects(of scope) (list []subject) {
	switch of {
	case perType:
		for _, t := range types {
			list = append(list, subject{typ: t})
		}
	case perSchema:
		list = []subject{{schema: systemSchema, visible: true}}
		for _, t := range append([]Table{{Schema: "public"}}, r.tables...) {
			if !slices.ContainsFunc(list, func(s subject) bool { return s.schema == t.Schema }) {
				list = append(list, subject{schema: t.Schema, visible: slices.Contains(r.session.SearchPath(), t.Schema)})
			}
		}
	case perTable:
		for _, t := range r.tables {
			list = append(list, subject{schema: t.Schema, table: t.Name, visible: slices.Contains(r.visible, oidOf(t.Schema, t.Name))})
		}
	case perColumn:
		for _, t := range r.tables {
			for i, c := range t.Columns {
				list = append(list, subject{schema: t.Schema, table: t.Name, column: c, position: i + 1, typ: typeWithOID(c.Type.OID())})
			}
		}
	case nothing:
	}
	return list
}

// candidates returns a source's subjects that pass the tests that involve no other source.
func (r *run) candidates(source int) []subject {
	c := make(combination, source+1)
	return slices.DeleteFunc(r.subjects(r.sources[source].scope), func(s subject) bool {
		c[source] = s
		return !r.passes(c, source)
	})
}

func (r *run) typesRuleOutAll() bool {
	for i, source := range r.sources {
		if (source.scope == perType || source.scope == nothing) && len(r.candidates(i)) == 0 {
			return true
		}
	}
	return false
}

func (r *run) combine() ([]combination, error) {
	matches := []combination{nil}
	for source := range r.sources {
		candidates := r.candidates(source)
		if len(matches)*len(candidates) > maxCombinations {
			return nil, refusal()
		}
		var longer []combination
		for _, match := range matches {
			c := append(slices.Clone(match), subject{})
			for _, c[source] = range candidates {
				if r.passes(c, 0) {
					longer = append(longer, slices.Clone(c))
				}
			}
		}
		matches = longer
	}
	return matches, nil
}

// passes applies the tests whose fields are all in c, from the source first on.
func (r *run) passes(c combination, first int) bool {
	outside := func(t term) bool { return t.source != given && (t.source < first || t.source >= len(c)) }
	for _, t := range r.tests {
		if outside(t.left) || slices.ContainsFunc(t.right, outside) {
			continue
		}
		held := 0
		for _, right := range t.right {
			if v := r.read(right, c); v != nil && holds(t.op, compare(t.left, *r.read(t.left, c), *v)) {
				held++
			}
		}
		if held == 0 || t.op != "=" && held < len(t.right) {
			return false
		}
	}
	return true
}

func (r *run) read(t term, c combination) *string {
	if t.source == given {
		return r.given[t.value]
	}
	return new(t.get(c[t.source]))
}

func compare(t term, a, b string) int {
	if !isNumber(t.typ) {
		return strings.Compare(a, b)
	}
	x, _ := strconv.ParseInt(a, 10, 64)
	y, _ := strconv.ParseInt(b, 10, 64)
	return cmp.Compare(x, y)
}

// holds relies on an operator being spelled with the orders that satisfy it: <> is < or >.
func holds(op string, order int) bool { return strings.Contains(op, "<=>"[order+1:order+2]) }

func (r *run) result(matches []combination) (rows [][]*string, err error) {
	slices.SortStableFunc(matches, func(a, b combination) int {
		for _, t := range r.order {
			if order := compare(t, *r.read(t, a), *r.read(t, b)); order != 0 {
				return order
			}
		}
		return 0
	})
	if r.counts {
		rows, matches = [][]*string{{new(number(len(matches)))}}, nil
	}
	for _, c := range matches {
		row := make([]*string, len(r.items))
		for i, t := range r.items {
			row[i] = r.read(t, c)
		}
		rows = append(rows, row)
	}
	if r.limit != nil && r.read(r.limit[0], nil) != nil {
		limit, _ := strconv.Atoi(*r.read(r.limit[0], nil))
		if limit < 0 {
			return nil, pgerr.New(pgerr.InvalidRowCountInLimit, "LIMIT must not be negative")
		}
		rows = rows[:min(limit, len(rows))]
	}
	if r.query.Exists {
		return [][]*string{{new(truth(len(rows) > 0))}}, nil
	}
	return rows, nil
}
