package rehearse

import (
	"context"
	"sync"

	"copyfan/fanout/declared"
	"copyfan/fanout/ledger"
)

// Ledger returns a private ledger with facts that start as the real one's, which it only reads.
func Ledger(private, actual ledger.Ledger) ledger.Ledger {
	return &seeded{Ledger: private, actual: actual, copied: map[string]bool{}}
}

type seeded struct {
	ledger.Ledger
	actual ledger.Ledger

	mu     sync.Mutex
	copied map[string]bool // by subject
}

func (l *seeded) Facts(ctx context.Context, subject string) (map[string]string, error) {
	if err := l.copy(ctx, subject); err != nil {
		return nil, err
	}
	return l.Ledger.Facts(ctx, subject)
}

func (l *seeded) Learn(ctx context.Context, facts []declared.Fact) error {
	for _, fact := range facts {
		if err := l.copy(ctx, fact.Subject); err != nil {
			return err
		}
	}
	return l.Ledger.Learn(ctx, facts)
}

func (l *seeded) copy(ctx context.Context, subject string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.copied[subject] {
		return nil
	}
	facts, err := l.actual.Facts(ctx, subject)
	if err == nil {
		var known declared.Pending
		known.LearnAll(subject, facts)
		err = l.Ledger.Learn(ctx, known.All())
	}
	l.copied[subject] = err == nil
	return err
}
