package expr

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets/value"
)

// Volatility says where a function may be called.
type Volatility uint8

// The volatilities, from the least to the most demanding.
const (
	Stable   Volatility = iota // the same for every row: anywhere
	Volatile                   // also in VALUES, which computes it for each row
	Acting                     // reaches beyond the Env, or changes something: only in a SELECT with no table
)

type function struct {
	args        []value.Kind
	optional    int // of the last args
	result      value.Kind
	volatility  Volatility
	nullIsEmpty bool // a NULL argument is passed as "", and does not make the result NULL
	// call gets arguments that are not NULL, and returns the result as text, or nil for NULL.
	// An acting function has Env.Act in its place.
	call func(env *Env, args []string) (*string, error)
}

// fact is a function with no arguments.
func fact(result value.Kind, get func(*Env) string) function {
	return function{result: result, call: func(env *Env, _ []string) (*string, error) { return new(get(env)), nil }}
}

func (env *Env) clock(t time.Time, layout string) string {
	if zone := env.Settings().Format.Zone; zone != nil {
		return t.In(zone).Format(layout)
	}
	return t.UTC().Format(layout)
}

const instantLayout = "2006-01-02 15:04:05.000000-07:00"

func transactionTime(result value.Kind, layout string) function {
	return fact(result, func(env *Env) string { return env.clock(env.Now, layout) })
}

// builtin returns the function of that name.
func builtin(name string) (f function, ok bool) {
	switch name {
	case "version":
		f = fact(value.Text, func(env *Env) string {
			_, version, _ := env.Settings().Get("server_version")
			return "PostgreSQL " + version + " on " + runtime.GOARCH + "-" + runtime.GOOS
		})
	case "current_user", "session_user", "current_role", "user":
		f = fact(value.Text, func(env *Env) string { return env.User })
	case "current_database", "current_catalog":
		f = fact(value.Text, func(env *Env) string { return env.Database })
	case "current_schema":
		f = function{call: currentSchema}
	case "pg_backend_pid":
		f = fact(value.Int4, func(env *Env) string { return strconv.Itoa(int(env.ProcessID)) })
	case "pg_client_encoding":
		f = fact(value.Text, func(env *Env) string { return env.Settings().Encoding.Name })
	case "pg_is_in_recovery":
		f = fact(value.Bool, func(*Env) string { return "f" })
	case "pg_advisory_unlock_all": // no such lock can have been taken
		f = fact(value.Text, func(*Env) string { return "" })
	case "now", "current_timestamp", "transaction_timestamp":
		f = transactionTime(value.TimestampTZ, instantLayout)
	case "localtimestamp":
		f = transactionTime(value.Timestamp, "2006-01-02 15:04:05.000000")
	case "current_date":
		f = transactionTime(value.Date, time.DateOnly)
	case "clock_timestamp":
		f = fact(value.TimestampTZ, func(env *Env) string { return env.clock(time.Now(), instantLayout) })
		f.volatility = Volatile
	case "gen_random_uuid", "uuidv4":
		f = fact(value.UUID, randomUUID)
		f.volatility = Volatile
	case "current_setting":
		f = function{args: []value.Kind{value.Text, value.Bool}, optional: 1, call: currentSetting}
	case "set_config":
		f = function{args: []value.Kind{value.Text, value.Text, value.Bool}, volatility: Acting}
	case "setval":
		f = function{args: []value.Kind{value.Text, value.Int8, value.Bool}, optional: 1, result: value.Int8, volatility: Acting}
	case "to_regclass":
		f = function{args: []value.Kind{value.Text}, volatility: Acting}
	case "pg_get_serial_sequence":
		f = function{args: []value.Kind{value.Text, value.Text}, volatility: Acting}
	case statement.CreateS3URI, statement.CreateAWSCredentials:
		f = function{args: slices.Repeat([]value.Kind{value.Text}, 3), optional: 1, nullIsEmpty: true, call: printRecord}
	case statement.ImportFromS3:
		f = function{args: slices.Repeat([]value.Kind{value.Text}, 9), optional: 5, nullIsEmpty: true, volatility: Acting}
	default:
		return f, false
	}
	return f, true
}

func findFunction(c statement.Call, allowed Volatility) (function, error) {
	f, ok := builtin(c.Name)
	switch {
	case !ok || len(c.Args) > len(f.args) || len(c.Args) < len(f.args)-f.optional:
		return f, pgerr.Unsupported(fmt.Sprintf("the function %s() with %d arguments", c.Name, len(c.Args)), "docs/statements.md lists the functions that it has.")
	case f.volatility > allowed:
		return f, pgerr.Unsupported(c.Name+"() in this place", "Call it in a SELECT of its own.")
	}
	return f, nil
}

func (env *Env) callFunction(ctx context.Context, c statement.Call, params Args) (Value, error) {
	f, _ := builtin(c.Name)
	null := Value{Type: value.Type{Kind: f.result}, Null: true}
	args := make([]string, len(c.Args))
	for i, e := range c.Args {
		v, err := env.EvaluateAs(ctx, e, value.Type{Kind: f.args[i]}, params)
		switch {
		case err == nil && v.Null && c.Name == "set_config":
			return null, pgerr.Unsupported("set_config() with NULL", "Use RESET.")
		case err != nil || v.Null && !f.nullIsEmpty:
			return null, err
		}
		args[i] = string(v.Bytes)
	}
	if f.volatility == Acting {
		f.call = func(env *Env, args []string) (*string, error) { return env.Act(ctx, c.Name, args) }
	}
	text, err := f.call(env, args)
	if err != nil || text == nil {
		return null, err
	}
	return env.Convert(Value{Bytes: []byte(*text), Untyped: true}, null.Type)
}

func currentSchema(env *Env, _ []string) (*string, error) {
	path := env.Settings().SearchPath
	if i := slices.IndexFunc(path, func(schema string) bool { return schema != "$user" && schema != "" }); i >= 0 {
		return &path[i], nil
	}
	return nil, nil
}

func currentSetting(env *Env, args []string) (*string, error) {
	_, text, err := env.Settings().Get(args[0])
	if missingOK := len(args) > 1 && args[1] == "t"; err != nil && missingOK {
		return nil, nil
	}
	return &text, err
}

func randomUUID(*Env) string {
	var id [16]byte
	_, _ = rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, variant 1
	return fmt.Sprintf("%x", id)
}

// printRecord makes a record of RDS's aws_commons. It travels as text, in the form
// that PostgreSQL prints, because scripts keep it in a psql variable.
func printRecord(_ *Env, args []string) (*string, error) {
	fields := append(args, "")[:3]
	for i, field := range fields {
		if field == "" || strings.ContainsAny(field, "\"\\(), \t\r\n") {
			fields[i] = `"` + strings.NewReplacer(`"`, `""`, `\`, `\\`).Replace(field) + `"`
		}
	}
	return new("(" + strings.Join(fields, ",") + ")"), nil
}
