package targets

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Namesakes are columns of one table whose names differ only in case. Each answers only
// to its own spelling, and a target that ignores case stores all but one under other names.

// maxNameBytes is the longest name that PostgreSQL, and so every target, takes.
const maxNameBytes = 63

// DeclaredName is the column's name as a client gives it.
func (c Column) DeclaredName() string { return cmp.Or(c.Exact, c.Name) }

// DeclaredNames returns the names that a client gives some of the table's columns.
func (t *Table) DeclaredNames(names ...string) []string {
	names = slices.Clone(names)
	for n, name := range names {
		if i := FindColumn(t.Columns, name); i >= 0 {
			names[n] = cmp.Or(t.Columns[i].Exact, name)
		}
	}
	return names
}

// MarkNamesakes sets Exact on the namesakes among all the columns of a table.
func MarkNamesakes(columns []Column) {
	counts := make(map[string]int, len(columns))
	for _, c := range columns {
		counts[strings.ToLower(c.Name)]++
	}
	for i, c := range columns {
		if counts[strings.ToLower(c.Name)] > 1 {
			columns[i].Exact = c.DeclaredName()
		}
	}
}

// Unambiguous returns the table for a target that ignores case, which must remember each column's Exact.
// The first of some namesakes keeps its name, and the others are numbered from 2: State_2.
func (c CreateTable) Unambiguous() CreateTable {
	byName := map[string][]int{}
	for i, def := range c.Columns {
		folded := strings.ToLower(def.Name)
		byName[folded] = append(byName[folded], i)
	}
	declared := c.Columns
	c.Columns, c.Key = slices.Clone(c.Columns), slices.Clone(c.Key)
	for i, def := range declared {
		namesakes := byName[strings.ToLower(def.Name)]
		if len(namesakes) == 1 {
			continue
		}
		// One with no capitals comes first, since a target that folds names would give its name to another.
		keeper := slices.IndexFunc(namesakes, func(at int) bool { return !strings.ContainsFunc(declared[at].Name, isCapital) })
		if c.Columns[i].Exact = def.Name; i == namesakes[max(keeper, 0)] {
			continue
		}
		name := def.Name
		for n := 2; byName[strings.ToLower(name)] != nil; n++ {
			ending := "_" + strconv.Itoa(n)
			name = strings.ToValidUTF8(def.Name[:min(len(def.Name), maxNameBytes-len(ending))], "") + ending
		}
		c.Columns[i].Name, byName[strings.ToLower(name)] = name, []int{i}
		if at := slices.Index(c.Key, def.Name); at >= 0 {
			c.Key[at] = name
		}
	}
	return c
}

func isCapital(r rune) bool { return r >= 'A' && r <= 'Z' }
