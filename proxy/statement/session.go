package statement

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// Set is SET or RESET, in any of their forms but RESET ALL.
type Set struct {
	Tag         string
	Local       bool
	Assignments []Assignment
}

// Assignment gives a setting a value, or with Reset its default.
type Assignment struct {
	Name, Value string
	Reset       bool
}

// ResetAll is RESET ALL.
type ResetAll struct{}

// Show is SHOW. Its Name is "all" for SHOW ALL.
type Show struct{ Name string }

// DiscardAll is DISCARD ALL.
type DiscardAll struct{}

// Deallocate is DEALLOCATE. An empty Name is ALL.
type Deallocate struct{ Name string }

// Close is CLOSE. An empty Name is ALL.
type Close struct{ Name string }

// Nothing is a statement that is answered with its tag alone, and with a Warning
// where the client would otherwise count on an effect, or a Notice where PostgreSQL gives one.
type Nothing struct{ Tag, Warning, Notice string }

func (Set) statement()        {}
func (ResetAll) statement()   {}
func (Show) statement()       {}
func (DiscardAll) statement() {}
func (Deallocate) statement() {}
func (Close) statement()      {}
func (Nothing) statement()    {}

func convertSet(n *pg.VariableSetStmt) (Statement, error) {
	set := Set{Tag: "SET", Local: n.IsLocal}
	switch {
	case n.Kind == pg.VariableSetKind_VAR_RESET_ALL:
		return ResetAll{}, nil
	case n.Kind == pg.VariableSetKind_VAR_RESET:
		set.Tag = "RESET"
		fallthrough
	case n.Kind == pg.VariableSetKind_VAR_SET_DEFAULT:
		set.Assignments = []Assignment{{Name: n.Name, Reset: true}}
	case n.Kind == pg.VariableSetKind_VAR_SET_VALUE:
		text, err := settingText(n)
		if err != nil {
			return nil, err
		}
		set.Assignments = []Assignment{{Name: n.Name, Value: text}}
	case n.Name == "TRANSACTION":
		set.Local, set.Assignments = true, transactionModes("", n.Args)
	case n.Name == "SESSION CHARACTERISTICS":
		set.Assignments = transactionModes("default_", n.Args)
	default:
		return nil, unsupported("this form of SET")
	}
	return set, nil
}

var plainIdentifier = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// settingText joins SET's values into the one string that SHOW gives back.
func settingText(n *pg.VariableSetStmt) (string, error) {
	var parts []string
	for _, arg := range n.Args {
		text := constant(arg.GetAConst()).Text
		switch {
		case arg.GetTypeCast() != nil: // SET TIME ZONE INTERVAL '...'
			text = "INTERVAL '" + constant(arg.GetTypeCast().Arg.GetAConst()).Text + "'"
		case arg.GetAConst() == nil:
			return "", unsupported("parameters in SET").WithHint("Use SELECT set_config(name, $1, false).")
		case strings.EqualFold(n.Name, "search_path") && !plainIdentifier.MatchString(text):
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, ", "), nil
}

func convertDiscard(n *pg.DiscardStmt) Statement {
	if n.Target == pg.DiscardMode_DISCARD_ALL {
		return DiscardAll{}
	}
	return Nothing{Tag: strings.Replace(n.Target.String(), "_", " ", 1)}
}

// SetConstraints is SET CONSTRAINTS. With no names it is for all.
type SetConstraints struct {
	Names    []string
	Deferred bool
}

// Lock is LOCK TABLE.
type Lock struct {
	Tables []Name
	Mode   int // from 1 for ACCESS SHARE to 8 for ACCESS EXCLUSIVE
	NoWait bool
}

func (SetConstraints) statement() {}
func (Lock) statement()           {}

func convertSetConstraints(n *pg.ConstraintsSetStmt) Statement {
	set := SetConstraints{Deferred: n.Deferred}
	for _, name := range n.Constraints {
		set.Names = append(set.Names, name.GetRangeVar().GetRelname())
	}
	return set
}

func convertLock(n *pg.LockStmt) Statement {
	lock := Lock{Mode: int(n.Mode), NoWait: n.Nowait}
	for _, table := range n.Relations {
		lock.Tables = append(lock.Tables, tableName(table.GetRangeVar()))
	}
	return lock
}
