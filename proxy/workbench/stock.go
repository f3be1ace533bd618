package workbench

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/router"
	"copyfan/targets"
)

// A reach says which tables a statement gets. Each has to be looked up in its targets.
type reach int

const (
	named  reach = iota // those that it names, and those that they depend on
	worded              // and those whose names are among its words, or those of its functions
	whole               // every definition
)

// A stock is the definitions that a statement gets. It has only tables that the user's grants cover.
type stock struct {
	in    *scope.Scope
	st    *Statement
	index ddl.Index
	reach reach

	units  map[string]*ddl.Unit
	tables map[statement.Name]scope.Table
	sought map[statement.Name]bool
	// cascades are the tables whose targets' foreign keys act here.
	cascades map[statement.Name]bool
	// words are those of the statement and of the units, and code those of the functions and views alone.
	words, code statement.Words
	// hidden says why a table or a unit that the statement may need is not there.
	hidden error
}

var (
	// catalogWord shows that a statement may ask what there is, and dynamicWord that it may name anything.
	catalogWord = regexp.MustCompile(`^(information_schema|pg_(class|tables|attribute|indexes|index|constraint|namespace|type|proc|views|matviews|` +
		`inherits|sequences?|trigger|enum|depend|extension|stat_\w+_tables))$`)
	dynamicWord = regexp.MustCompile(`^(execute|\w+_to_xml\w*|ts_stat|crosstab\d?|connectby)$`)
	// ownWords are those with which copyfan has spelled a definition: its verb, and the workbench's functions. They ask for nothing.
	ownWords = regexp.MustCompile(`^\w+ |\binformation_schema\._\w+`)
	// wideChange is DDL of something that any definition may depend on.
	wideChange = regexp.MustCompile(`^(ALTER|DROP) [^T]|^(ALTER|DROP) TYPE|^(ALTER|DROP) TEXT`)
)

// maxNameBytes is that of a name with its schema and quotes.
const maxNameBytes = 2*(63+2) + 1

func gather(ctx context.Context, in *scope.Scope, st *Statement) (k *stock, err error) {
	k = &stock{
		in: in, st: st, reach: st.least, words: statement.Words{}, code: statement.Words{},
		units: map[string]*ddl.Unit{}, tables: map[statement.Name]scope.Table{}, sought: map[statement.Name]bool{}, cascades: map[statement.Name]bool{},
	}
	if k.index, err = ddl.ReadIndex(ctx, in); err != nil {
		return nil, err
	}
	k.words.Add(st.SQL)
	for _, parameter := range st.Bind.Parameters { // which may be cast to a regclass
		if len(parameter) <= maxNameBytes {
			k.words.Add(string(parameter))
		}
	}
	k.words.Add(st.missed)
	if err := k.addNamed(ctx); err != nil {
		return nil, err
	}
	var listed []statement.Name
	for units := -1; units < len(k.units); {
		units = len(k.units)
		k.widen()
		if k.reach > named && listed == nil {
			if listed, err = ddl.TableNames(ctx, in, k.index); err != nil {
				return nil, err
			}
		}
		if err := k.addWorded(ctx, listed); err != nil {
			return nil, err
		}
	}
	return k, nil
}

func (k *stock) addNamed(ctx context.Context) error {
	o := k.st.outline
	if k.code.Add(o.Body); wideChange.MatchString(k.st.kind) && k.st.kind != "DROP INDEX" {
		k.reach = whole
	}
	names := slices.Clone(k.st.also)
	for _, ref := range o.Refs {
		if ref.Temp || k.in.Workbench.IsTemporary(ref.Name) && ref.Use != statement.Creates {
			continue
		}
		names = append(names, ref.Name)
		if ref.Use == statement.Defines && o.NewName != "" {
			names = append(names, statement.Name{Schema: ref.Name.Schema, Table: o.NewName})
		}
		if candidates, _ := k.in.Candidates(ref.Name); ref.Use == statement.Creates && candidates != nil { // a route stands for its schema
			k.addNamespace(candidates[0].Schema)
		}
		if renamed, found := k.index.Find(k.in, ref.Name, ddl.Renamed); found && ref.Use == statement.Creates {
			names = append(names, ddl.Named(renamed.Now))
		}
		for _, tableOf := range []func(context.Context, *scope.Scope, statement.Name) (statement.Name, error){ddl.TableOfIndex, ddl.TableOfSequence} {
			if !ref.Part && !strings.HasSuffix(ref.Name.Table, "_seq") && (o.NewName == "" || ref.Use != statement.Defines) {
				break
			}
			table, err := tableOf(ctx, k.in, ref.Name)
			if err != nil {
				return err
			}
			names = append(names, table)
		}
	}
	for _, name := range names {
		if err := k.addTable(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (k *stock) widen() {
	for word := range k.words {
		switch {
		case catalogWord.MatchString(word), dynamicWord.MatchString(word) && (word != "execute" || k.code[word]):
			k.reach = whole
		case k.code[word] && (word == "drop" || word == "alter"):
			k.reach = whole
		}
	}
	casts := slices.ContainsFunc(k.st.outline.Types, func(t statement.Name) bool { return t.Table == "regclass" })
	runsCode := k.st.outline.Body != "" || slices.ContainsFunc(slices.Collect(maps.Values(k.units)), func(u *ddl.Unit) bool { return u.Kind == ddl.Function })
	if casts || runsCode || k.words["to_regclass"] || k.words["pg_get_serial_sequence"] {
		k.reach = max(k.reach, worded)
	}
}

func (k *stock) addWorded(ctx context.Context, listed []statement.Name) error {
	for _, key := range slices.Sorted(maps.Keys(k.index)) {
		entry := k.index[key]
		always := entry.Kind == ddl.Namespace || entry.Kind == ddl.Extension || entry.Kind == ddl.Other
		if entry.Kind == ddl.Table || !slices.Contains(ddl.Kinds, entry.Kind) || k.sought[statement.Name{Table: key}] || !always && !k.wants(entry.Name) {
			continue
		}
		k.sought[statement.Name{Table: key}] = true
		unit, err := ddl.UnitOf(ctx, k.in, entry.Ident)
		if err == nil && unit != nil {
			err = k.add(ctx, unit)
		}
		if err == nil && entry.Kind == ddl.Sequence {
			var holder statement.Name
			if holder, err = ddl.TableOfSequence(ctx, k.in, entry.FullName()); err == nil {
				err = k.addTable(ctx, holder)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, name := range listed {
		if !k.wants(name.Table) && !k.wantsSequenceOf(name.Table) {
			continue
		}
		if err := k.addTable(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (k *stock) wants(name string) bool { return k.reach == whole || k.words[name] }

func (k *stock) wantsSequenceOf(table string) bool {
	for word := range k.words {
		if strings.HasSuffix(word, "_seq") && strings.HasPrefix(word, table+"_") {
			return true
		}
	}
	return false
}

func (k *stock) addNamespace(schema string) {
	if id := (ddl.Ident{Kind: ddl.Namespace, Schema: schema}); schema != "" && schema != router.DefaultSchema && !router.IsSystemSchema(schema) {
		k.units[id.Key()] = ddl.NamespaceUnit(schema)
	}
}

func (k *stock) add(ctx context.Context, unit *ddl.Unit) error {
	k.units[unit.Key()] = unit
	k.addNamespace(unit.Schema)
	for _, sql := range unit.Statements {
		text := ownWords.ReplaceAllString(sql, "")
		if k.words.Add(text); unit.Kind != ddl.Table && unit.Kind != ddl.Extension || strings.HasPrefix(sql, "CREATE RULE") {
			k.code.Add(text)
		}
	}
	for _, used := range unit.Uses {
		if err := k.addTable(ctx, ddl.Named(used)); err != nil {
			return err
		}
	}
	return nil
}

// addTable leaves it to PostgreSQL to say that one is missing, as the statement may not need it.
func (k *stock) addTable(ctx context.Context, name statement.Name) error {
	if name.Table == "" || k.sought[name] || router.IsSystemSchema(name.Schema) {
		return nil
	}
	k.sought[name] = true
	t, err := k.in.ResolveStored(ctx, name)
	switch {
	case pgerr.Is(err, pgerr.UndefinedTable, pgerr.InsufficientPrivilege):
		if _, other := k.index.Find(k.in, name, ddl.View, ddl.Sequence); !other && !strings.HasPrefix(name.Table, "pg_") && pgerr.From(err).Hint != "" {
			k.hidden = cmp.Or(k.hidden, err)
		}
		return nil
	case pgerr.Is(err, pgerr.WrongObjectType): // such as an index in its target
		k.hidden = cmp.Or(k.hidden, err)
		return nil
	case err != nil:
		return err
	case k.tables[t.FullName()].Table != nil:
		return nil
	}
	k.tables[t.FullName()] = t
	units, err := ddl.TableUnits(ctx, k.in, t, k.index, k.words)
	for i := 0; err == nil && i < len(units); i++ {
		if _, listed := k.index[units[i].Key()]; i == 0 || !listed {
			err = k.add(ctx, units[i])
		}
	}
	if err != nil {
		return err
	}
	return k.addRelatives(ctx, t)
}

// addRelatives adds the tables that hold some of a table's rows, and those that a change to it may reach.
func (k *stock) addRelatives(ctx context.Context, t scope.Table) error {
	var names []statement.Name
	children := t.Facts.Under(declared.Child)
	for _, key := range children.Keys() {
		child, err := declared.Decode[targets.Name](children[key])
		switch {
		case err != nil:
			return err
		case !k.st.names(t) && !k.code[t.Routed.Name] && k.st.outline.Runs && !t.IsPartitioned():
		case !k.in.Grants.Covers(child.Schema, child.Table):
			return k.in.Denied(router.Table{Schema: child.Schema, Name: child.Table})
		default:
			names = append(names, ddl.Named(child))
		}
	}
	switch defines := !k.st.outline.Runs && (k.st.names(t) || k.st.outline.Cascade || len(k.code) > 0); {
	case defines:
		k.cascades[t.FullName()] = true
		for _, referrer := range ddl.Referring(t) {
			names = append(names, ddl.Named(referrer))
		}
		for _, text := range t.Facts.Under(scope.UsedFact) {
			if user, _ := declared.Decode[ddl.Ident](text); user.Kind == ddl.Table {
				names = append(names, user.FullName())
			} else if k.st.outline.Drops || strings.HasPrefix(k.st.kind, "ALTER") {
				k.reach = whole
			}
		}
	case k.st.mayRemoveRows() || len(k.code) > 0:
		referrers := t.Rules().Referrers
		must, err := ddl.MustCascade(ctx, k.in, t)
		if err != nil {
			return err
		}
		if must || t.Cascades() && k.st.kind == "UPDATE" { // a target would take a changed key for a delete
			referrers, k.cascades[t.FullName()] = ddl.Referring(t), true
		}
		for _, referrer := range referrers {
			names = append(names, ddl.Named(referrer))
		}
	}
	for _, name := range names {
		if err := k.addTable(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// install gives the session's database the stock, and takes from it what the statement could meet though it has gone.
func (s *Session) install(ctx context.Context, k *stock) error {
	var request struct {
		Units   map[string][]string `json:"units"`
		Order   []string            `json:"order"`
		Missing []string            `json:"missing"`
	}
	request.Units, request.Order, request.Missing = map[string][]string{}, []string{}, []string{}
	for key, id := range s.installed {
		_, listed := k.index[key]
		sought := k.sought[id.FullName()] || k.sought[statement.Name{Table: id.Name}] && slices.Contains(k.in.Schemas(), id.Schema)
		gone := id.Kind == ddl.Table && sought || id.Kind != ddl.Table && !listed && (k.words[id.Name] || id.Kind == ddl.Extension || id.Kind == ddl.Other)
		if k.units[key] == nil && (gone || k.reach == whole) {
			request.Missing = append(request.Missing, key)
		}
	}
	for _, unit := range slices.SortedFunc(maps.Values(k.units), func(a, b *ddl.Unit) int {
		return cmp.Or(slices.Index(ddl.Kinds, a.Kind)-slices.Index(ddl.Kinds, b.Kind), strings.Compare(a.Key(), b.Key()))
	}) {
		request.Units[unit.Key()], request.Order, s.installed[unit.Key()] = unit.Statements, append(request.Order, unit.Key()), unit.Ident
	}
	failures, err := call[map[string]string](ctx, s, "_install", request)
	for _, key := range request.Order {
		if failures[key] != "" && k.hidden == nil {
			k.hidden = pgerr.New(pgerr.NotInPrerequisiteState, "the workbench could not define %s: %s", key, failures[key]).
				WithHint("If the ledger has lost a type, a function or an extension, create that again.")
		}
	}
	return err
}
