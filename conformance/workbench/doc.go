// Package workbench runs the same SQL on PostgreSQL 18 and through copyfan, into every target,
// and expects the same answers and the same stored rows. It holds only tests.
//
// COPYFAN_SCRIPTS names a folder of more scripts, and COPYFAN_WORKBENCH_SEEDS widens the random search.
package workbench
