package redshift

import (
	"context"
	"regexp"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
)

var quotedPart = regexp.MustCompile(`"[^"]*"|(\bE)?'[^']*'`)

// respell drops the E from strings with escapes. Redshift has no such prefix, and reads escapes in every string.
func respell(q targets.SQL) targets.SQL {
	q.Text = quotedPart.ReplaceAllStringFunc(q.Text, func(part string) string { return strings.TrimPrefix(part, "E") })
	return q
}

var average = regexp.MustCompile(`\bavg\(`)

// Columns implements targets.Querier. It declines what may be PostgreSQL's SQL and is not Redshift's,
// and asks outside the transaction, which any error would end.
func (tx *transaction) Columns(ctx context.Context, q targets.SQL) (columns []targets.Column, err error) {
	if average.MatchString(quotedPart.ReplaceAllString(q.Text, "")) {
		return nil, unsupported("Redshift cuts an average to the scale of its column")
	}
	err = tx.target.retry(ctx, func() (err error) {
		columns, err = pgfamily.Columns(ctx, tx.target.db, respell(q))
		return err
	})
	if pgerr.Is(err, pgerr.SyntaxError, pgerr.UndefinedFunction, pgerr.UndefinedObject, pgerr.CannotCoerce, pgerr.DatatypeMismatch) {
		return nil, unsupported("Redshift cannot run this query: %s", pgerr.From(err).Message)
	}
	return columns, err
}

// Select implements targets.Querier. A transaction that has shown a result is not run again.
func (tx *transaction) Select(ctx context.Context, q targets.SQL, onRow func(row [][]byte) error) error {
	err := tx.do(ctx, step{run: func(ctx context.Context, s *pgfamily.Tx) error {
		return s.Select(ctx, respell(q), func(row [][]byte) error {
			tx.revealed = true
			return onRow(row)
		})
	}})
	tx.revealed = true
	return err
}

// Tables implements targets.Lister.
func (t *Target) Tables(ctx context.Context) ([]targets.Name, error) { return t.db.Tables(ctx) }
