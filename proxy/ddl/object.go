package ddl

import (
	"context"

	"copyfan/fanout/declared"
	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/router"
)

// Objects that belong to no target are kept as facts, under one of these words, their name and their database.
const (
	typeSubject     = "type "
	sequenceSubject = "sequence "
	indexSubject    = "index "
	viewSubject     = "view "
	schemaSubject   = "schema "

	ownerFact = "owner"
)

// extensionsSubject and a database is the subject whose keys name that database's extensions.
const extensionsSubject = "extensions "

func subjectOf(kind string, name statement.Name, database string) string {
	return kind + declared.Key(name.String(), database)
}

func subjectOfSchema(schema, database string) string {
	return schemaSubject + declared.Key(schema, database)
}

// databases are where an object is looked for: in the session's, and then among those that all share.
func (s definer) databases() []string { return []string{s.Database, ""} }

// databaseOf returns the database of a new object, which is shared if a table of its name would be.
func (s definer) databaseOf(name statement.Name) string {
	if routed := s.Routes.Resolve(name.Schema, name.Table, s.Schemas()); routed != nil && routed[0].Route.Database == router.Shared {
		return ""
	}
	return s.Database
}

// schemasFor returns those in which a name is looked for.
func (s definer) schemasFor(name statement.Name) []string {
	if name.Schema != "" {
		return []string{name.Schema}
	}
	return s.Schemas()
}

// newName gives a new object its schema.
func (s definer) newName(name statement.Name) (statement.Name, error) {
	schemas := s.schemasFor(name)
	if len(schemas) == 0 {
		return name, pgerr.New(pgerr.InvalidSchemaName, "no schema has been selected to create in")
	}
	return statement.Name{Schema: schemas[0], Table: name.Table}, nil
}

// An object is a type, a sequence, an index or a view. One that does not exist has no facts.
type object struct {
	name    statement.Name
	subject string
	facts   map[string]string
}

func (o object) exists() bool { return len(o.facts) > 0 }

// findObject looks along the search path. One that it does not find is named as a new one would be.
func (s definer) findObject(ctx context.Context, kind string, name statement.Name) (first object, err error) {
	for _, schema := range s.schemasFor(name) {
		for _, database := range s.databases() {
			o := object{name: statement.Name{Schema: schema, Table: name.Table}}
			o.subject = subjectOf(kind, o.name, database)
			if o.facts, err = s.Txn.Facts.Of(ctx, o.subject); err != nil || o.exists() {
				return o, err
			}
			if first.subject == "" {
				first = o
			}
		}
	}
	return first, nil
}

// mayChange keeps users from changing one another's objects, unless their `tables` cover the name.
func (s definer) mayChange(o object) error {
	if !o.exists() || o.facts[ownerFact] == s.User || s.Grants.Covers(o.name.Schema, o.name.Table) {
		return nil
	}
	return pgerr.New(pgerr.InsufficientPrivilege, "must be owner of %s", declared.NameIn(o.subject))
}

// findReplaced returns the object that createObject would replace. One that it would only hide does not count.
func (s definer) findReplaced(ctx context.Context, kind string, name statement.Name) (object, error) {
	name, err := s.newName(name)
	if err != nil {
		return object{}, err
	}
	o, err := s.findObject(ctx, kind, name)
	if err != nil || o.subject != subjectOf(kind, name, s.databaseOf(name)) {
		return object{}, err
	}
	return o, s.mayChange(o)
}

// createObject starts an object afresh. One that exists is replaced, since a target
// may have been emptied without copyfan, and its dump must then load again. It is shared as the table of the second name is.
func (s definer) createObject(ctx context.Context, kind string, name, like statement.Name) (object, error) {
	name, err := s.newName(name)
	if err != nil {
		return object{}, err
	}
	o, err := s.findObject(ctx, kind, name)
	if err == nil {
		err = s.mayChange(o)
	}
	if err != nil {
		return o, err
	}
	s.Txn.Facts.Learn(subjectOf(kind, name, s.Database), "", "") // which would hide a shared one
	o.subject = subjectOf(kind, name, s.databaseOf(like))
	s.Txn.Facts.Learn(o.subject, "", "")
	s.Txn.Facts.Learn(o.subject, ownerFact, s.User)
	return o, nil
}
