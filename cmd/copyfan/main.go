// Command copyfan is a PostgreSQL server that loads COPY data into other databases.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"text/tabwriter"

	"github.com/alecthomas/kong"

	"copyfan/internal/config"
	"copyfan/internal/pgerr"
)

// version is set by the build.
var version string

type commands struct {
	Serve    serveCommand    `cmd:"" help:"Run the proxy."`
	Check    checkCommand    `cmd:"" help:"Try the config, its targets and their permissions, and print what each route guarantees."`
	Rehearse rehearseCommand `cmd:"" help:"Run a job against a private copyfan that writes to no target, and report what would fail."`
	Load     loadCommand     `cmd:"" help:"Load files, standard input or S3 objects into a table."`
	Migrate  migrateCommand  `cmd:"" help:"Copy a PostgreSQL database by the routes, and keep it in step."`
	Diff     diffCommand     `cmd:"" help:"Compare a PostgreSQL database with the targets, or a route's targets with its first."`
	Loads    loadsCommand    `cmd:"" help:"List running and recent loads, or show one."`
	Resume   resumeCommand   `cmd:"" help:"Finish an interrupted load, or retry the missing batches of a partial one."`
	Undo     undoCommand     `cmd:"" help:"Take back an interrupted load."`
	Forget   forgetCommand   `cmd:"" help:"Drop a load's spool and markers, and leave its rows as they are."`
	Schema   schemaCommand   `cmd:"" help:"Print PostgreSQL DDL for the routed tables, to fill an empty upstream."`
	Version  versionCommand  `cmd:"" help:"Print the version."`
}

func main() {
	command := kong.Parse(&commands{}, kong.Name("copyfan"), kong.ShortUsageOnError(),
		kong.Description("Loads PostgreSQL COPY data into Aurora DSQL, Redshift, DynamoDB, MySQL, PostgreSQL or SQLite."))
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "copyfan:", describe(err))
		os.Exit(1)
	}
}

// configFlags are shared by the commands that read the config.
type configFlags struct {
	Config   string `short:"c" env:"COPYFAN_CONFIG" placeholder:"FILE" help:"The config. Without one, every table goes to a SQLite file in the state directory."`
	StateDir string `placeholder:"DIR" help:"Use this state directory, whatever the config says."`
}

func (f configFlags) load() (*config.Config, error) {
	if f.Config == "" {
		return config.Embedded(cmp.Or(f.StateDir, config.DefaultStateDir))
	}
	c, err := config.Load(f.Config)
	if err == nil {
		c.StateDir = cmp.Or(f.StateDir, c.StateDir)
	}
	return c, err
}

type versionCommand struct{}

func (versionCommand) Run() error {
	text := version
	if info, ok := debug.ReadBuildInfo(); ok {
		text = cmp.Or(version, info.Main.Version) + " " + info.GoVersion
	}
	_, err := fmt.Println("copyfan", text)
	return err
}

// describe spells an error for a terminal, with its detail and hint.
func describe(err error) string {
	text := err.Error()
	if e, ok := errors.AsType[*pgerr.Error](err); ok {
		if e.Detail != "" {
			text += "\nDETAIL: " + e.Detail
		}
		if e.Hint != "" {
			text += "\nHINT: " + e.Hint
		}
	}
	return text
}

func printColumns(text string) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := w.Write([]byte(text))
	return cmp.Or(err, w.Flush())
}
