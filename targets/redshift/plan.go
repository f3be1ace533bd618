package redshift

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

type plan struct {
	*pgfamily.Plan
	tokens tokens
	rules  []rule
}

// rule checks the values of one column, other than NULL.
type rule struct {
	column int
	check  func(field []byte) *pgerr.Error
}

// Plan implements targets.Target.
func (t *Target) Plan(spec targets.Spec) (targets.Plan, error) {
	base, err := pgfamily.NewPlan(spec)
	if err != nil {
		return nil, err
	}
	p := &plan{Plan: base, tokens: t.tokens}
	if len(p.Spec.Columns) == 0 {
		return nil, pgerr.New(pgerr.FeatureNotSupported, "Redshift cannot load rows that have no columns")
	}
	for i, column := range p.Spec.Columns {
		if check := t.ruleFor(column); check != nil {
			p.rules = append(p.rules, rule{i, check})
		}
	}
	return p, nil
}

func (t *Target) ruleFor(c targets.Column) func([]byte) *pgerr.Error {
	switch {
	case c.Type.Is(value.Numeric) && c.Type.Precision == shortPrecision:
		return checkShortDecimal
	case c.Type.Is(value.Numeric):
		return checkDecimal
	case c.Type.Is(value.Date, value.Timestamp, value.TimestampTZ):
		return checkDate
	case c.Type.Is(value.JSON, value.JSONB):
		return checkSuper
	case c.Type.Is(value.Char):
		return checkChar
	case c.Type.Is(value.Bytea) && c.MaxBytes > 0 && c.MaxBytes < len(t.tokens.empty):
		return refuseEmpty(fmt.Sprintf("Make the column VARBYTE(%d) or wider.", emptyTokenBytes))
	case c.Type.Is(value.Other):
		return refuseEmpty("Send NULL if that is what is meant.")
	}
	return nil
}

// Check implements targets.Plan.
func (p *plan) Check(b *targets.Batch, row int) error {
	for _, r := range p.rules {
		if field, null := b.Field(row, r.column); !null {
			if err := r.check(field); err != nil {
				return err.WithColumn(p.Spec.Columns[r.column].Name)
			}
		}
	}
	// Encoding at most doubles a value, so only a long row needs to be measured.
	if 2*len(b.Bytes(row, row+1))+maxFieldOverhead*(b.Width+1) <= maxRowBytes {
		return nil
	}
	e := newEncoder(p, nil)
	e.start(b, row)
	staged, err := e.appendRow(nil, b, row)
	if err != nil {
		return err
	}
	if len(staged)+maxFieldOverhead > maxRowBytes {
		return pgerr.New(pgerr.ProgramLimitExceeded, "row takes %d bytes as CSV, and Redshift loads at most 4 MB", len(staged)).
			WithClass(pgerr.BadRow).WithColumn(p.longestColumn(b, row))
	}
	return nil
}

func (p *plan) longestColumn(b *targets.Batch, row int) (name string) {
	longest := -1
	for i, column := range p.Spec.Columns {
		if field, _ := b.Field(row, i); len(field) > longest {
			name, longest = column.Name, len(field)
		}
	}
	return name
}

func checkDecimal(field []byte) *pgerr.Error {
	if last := field[len(field)-1]; last < '0' || last > '9' {
		return pgerr.New(pgerr.NumericValueOutOfRange, "a Redshift DECIMAL cannot hold %s", field)
	}
	return nil
}

// checkShortDecimal takes a value that has all the decimals of its column's scale.
func checkShortDecimal(field []byte) *pgerr.Error {
	var digits uint64 // 19 of them fit
	for _, c := range field {
		if c >= '0' && c <= '9' {
			digits = 10*digits + uint64(c-'0')
		}
	}
	if digits > math.MaxInt64 {
		return pgerr.New(pgerr.NumericValueOutOfRange, "a Redshift DECIMAL of precision %d holds digits up to %d, not %s", shortPrecision, math.MaxInt64, field).
			WithHint("Give the column a precision of %d.", shortPrecision+1)
	}
	return checkDecimal(field)
}

// checkDate passes what COPY's default formats read: a year of four digits, and no era.
func checkDate(field []byte) *pgerr.Error {
	if len(field) < len("2006-01-02") || field[4] != '-' || field[len(field)-1] == 'C' {
		return pgerr.New(pgerr.DatetimeFieldOverflow, "Redshift loads dates from year 1 to 9999, not %q", field)
	}
	return nil
}

func checkChar(field []byte) *pgerr.Error {
	if slices.ContainsFunc(field, func(c byte) bool { return c >= utf8.RuneSelf }) {
		return pgerr.New(pgerr.CharacterNotInRepertoire, "a Redshift CHAR holds only ASCII characters").
			WithHint("Make the column VARCHAR.")
	}
	return nil
}

func refuseEmpty(hint string) func([]byte) *pgerr.Error {
	return func(field []byte) *pgerr.Error {
		if len(field) == 0 {
			return pgerr.New(pgerr.DataException, "Redshift would store NULL for an empty value in this column").WithHint("%s", hint)
		}
		return nil
	}
}

// checkSuper refuses the canonical JSON that SUPER cannot hold, or would hold as a rounded float.
func checkSuper(doc []byte) *pgerr.Error {
	depth := 0
	for i := 0; i < len(doc); i++ {
		switch c := doc[i]; {
		case c == '[' || c == '{':
			if depth++; depth > maxSuperDepth {
				return pgerr.New(pgerr.DataException, "a Redshift SUPER nests at most %d deep", maxSuperDepth)
			}
		case c == ']' || c == '}':
			depth--
		case c == '"':
			end, size := value.JSONStringEnd(doc, i)
			if size > maxVarcharBytes {
				return pgerr.New(pgerr.StringDataRightTruncation, "a string of %d bytes is too long for a Redshift SUPER, which takes %d", size, maxVarcharBytes)
			}
			i = end
		case c >= '0' && c <= '9':
			digits := 0
			for ; i < len(doc) && (doc[i]-'0' <= 9 || doc[i] == '.'); i++ {
				if doc[i] != '.' {
					digits++
				}
			}
			if digits > maxPrecision {
				return pgerr.New(pgerr.NumericValueOutOfRange, "a Redshift SUPER would round a number of more than %d digits", maxPrecision)
			}
			i--
		}
	}
	return nil
}
