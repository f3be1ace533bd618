package statement

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// Maintain is VACUUM, ANALYZE, CLUSTER or REINDEX.
type Maintain struct {
	Tag             string
	Tables          []Name
	Vacuum, Analyze bool
}

func (Maintain) statement() {}

func convertVacuum(n *pg.VacuumStmt) Statement {
	m := Maintain{Tag: "ANALYZE", Analyze: true}
	if n.IsVacuumcmd {
		m = Maintain{Tag: "VACUUM", Vacuum: true}
		m.Analyze = slices.ContainsFunc(options(n.Options), func(o Option) bool {
			return o.Name == "analyze" && !slices.Contains([]string{"false", "off", "0"}, o.Value)
		})
	}
	if n.Rels == nil {
		return Nothing{Tag: m.Tag, Warning: m.Tag + " was skipped: name the tables, so that it can be sent to their targets"}
	}
	for _, rel := range n.Rels {
		m.Tables = append(m.Tables, tableName(rel.GetVacuumRelation().GetRelation()))
	}
	return m
}

// tidying is CLUSTER or REINDEX, which leave the order of rows and the state of indexes to the targets.
func tidying(tag string, table *pg.RangeVar) Statement {
	if table == nil {
		return Nothing{Tag: tag}
	}
	return Maintain{Tag: tag, Tables: []Name{tableName(table)}}
}
