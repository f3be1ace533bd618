package proxy

import (
	"cmp"
	"crypto/tls"
	"time"

	"go.uber.org/zap"

	"copyfan/fanout"
	"copyfan/internal/filestore"
	"copyfan/proxy/access"
	"copyfan/proxy/admin"
	"copyfan/proxy/upstream"
	"copyfan/proxy/workbench/cluster"
	"copyfan/router"
)

// Config is what a Server needs.
type Config struct {
	Engine *fanout.Engine
	Routes router.Routes
	// Upstream, when set, holds the catalog and the tables that have no route.
	Upstream *upstream.Database
	// Workbench runs what the fast path does not. Nil is off.
	Workbench *cluster.Cluster
	// PlainDDL keeps all DDL from the workbench. What only that could hold is then skipped, with a warning.
	PlainDDL bool
	Users    []access.User
	// Trust asks for no password. With no Users, it lets any name in with every grant.
	Trust bool
	// TLS, when set, is offered to all clients and demanded of those on other machines.
	TLS *tls.Config
	// S3 is where COPY FROM 's3://...' reads. Nil uses the AWS SDK's own settings.
	S3     *filestore.S3
	Limits Limits
	Log    *zap.Logger
	// Observer may be nil.
	Observer Observer
	// Rehearsal, when set, hears of every error and warning, and keeps statements from writing to the upstream.
	Rehearsal Rehearsal

	Targets []admin.Target
	// Reread is what RELOAD does. It returns the changed keys that need a restart.
	Reread func() ([]string, error)
	// ProgressInterval is how soon, and how often at most, a load reports its progress.
	ProgressInterval time.Duration
}

// Limits bound what clients can hold. A zero field takes its default.
type Limits struct {
	Connections        int // logged in
	ConnectionsPerUser int
	Unauthenticated    int // still logging in
	MessageBytes       int // of any message but CopyData
	RowBytes           int
	BorrowedBytes      int64 // by one statement in the workbench

	LoginTime         time.Duration
	IdleInCopy        time.Duration // also how long a reply may stay unread
	IdleInTransaction time.Duration
}

func (l Limits) withDefaults() Limits {
	l.Connections = cmp.Or(l.Connections, 1000)
	l.ConnectionsPerUser = cmp.Or(l.ConnectionsPerUser, l.Connections)
	l.Unauthenticated = cmp.Or(l.Unauthenticated, l.Connections)
	l.MessageBytes = cmp.Or(l.MessageBytes, 16<<20)
	l.RowBytes = cmp.Or(l.RowBytes, 64<<20)
	l.BorrowedBytes = cmp.Or(l.BorrowedBytes, 1<<30)
	l.LoginTime = cmp.Or(l.LoginTime, 30*time.Second)
	l.IdleInCopy = cmp.Or(l.IdleInCopy, time.Hour)
	l.IdleInTransaction = cmp.Or(l.IdleInTransaction, time.Hour)
	return l
}

// policy is the part of the config that a reload replaces.
type policy struct {
	routes   router.Routes
	accounts *access.Accounts
	tls      *tls.Config
}
