// Package rehearse holds `copyfan rehearse` to the real run of the same jobs.
package rehearse
