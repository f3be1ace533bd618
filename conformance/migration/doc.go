// Package migration tests `copyfan migrate` and `copyfan diff` against a real PostgreSQL, and reads
// what they stored with each target's own client.
package migration
