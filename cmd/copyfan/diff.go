package main

import (
	"os"

	"go.uber.org/zap"

	"copyfan/cmd/copyfan/diff"
	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/screen"
	"copyfan/cmd/copyfan/source"
	"copyfan/proxy/scope"
)

type diffCommand struct {
	configFlags
	diff.Options
	From     string `xor:"reference" placeholder:"URL" help:"The source, as postgres://USER@HOST:PORT/DATABASE. Without one, each route's first target is."`
	Database string `xor:"reference" short:"d" placeholder:"NAME" help:"With no source, compare the tables that clients of this database see."`

	CPUProfile string `hidden:"" env:"COPYFAN_CPU_PROFILE"`
}

func (cmd *diffCommand) Run() error {
	ctx, stop := untilSignalled()
	defer stop()
	c, err := cmd.load()
	if err != nil {
		return err
	}
	routes, err := buildRoutes(c)
	if err != nil {
		return err
	}
	stopProfile, err := startProfile(cmd.CPUProfile)
	if err != nil {
		return err
	}
	defer stopProfile()
	limitHeap(c)
	var from *source.Database
	if cmd.From != "" {
		if from, err = source.Open(ctx, cmd.From, int(c.Limits.RowSize)); err != nil {
			return err
		}
		cmd.Database = from.Name
	}
	b, err := openBackend(c, zap.NewNop(), false)
	if err != nil {
		return err
	}
	defer b.Close()
	if cmd.Repair {
		b.Recover() // an earlier repair may have been killed, with no server to settle it
	}
	store := &mirror.Store{Namespace: scope.NewNamespace(b.Engine, routes, cmd.Database), User: "diff", Warn: warnOnce(&screen.Screen{Out: os.Stderr})}
	return diff.Run(ctx, cmd.Options, store, from, os.Stdout)
}
