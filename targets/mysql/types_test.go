package mysql

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"copyfan/conformance/rig"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext/sqltest"
	"copyfan/targets/value"
)

func TestEveryKind(t *testing.T) { onEachServer(t, func(d database) { d.EveryKind() }) }
func TestDump(t *testing.T)      { onEachServer(t, func(d database) { d.Dump() }) }
func TestComputedDefaults(t *testing.T) {
	onEachServer(t, func(d database) { d.ComputedDefaults() })
}

// A kept value is canonical, followed by " => " and what MySQL shows where that differs.
var columnTypes = []struct {
	column, seenAs, read string
	kept                 []string
	code                 string
	refused              []string
}{
	{"TINYINT(1)", "boolean", "v", []string{"t => 1", "f => 0"}, "", nil},
	{"BIT(1)", "boolean", "v + 0", []string{"t => 1", "f => 0"}, "", nil},
	{"BIT(10)", "bit(10)", "v + 0", []string{"0000001010 => 10", "1111111111 => 1023"}, "22026", []string{"10"}},
	{"BIT(64)", "bit(64)", "HEX(v)", []string{strings.Repeat("1", 64) + " => FFFFFFFFFFFFFFFF"}, "22P02", []string{"121"}},
	{"TINYINT", "smallint", "v", []string{"-128", "127"}, "22003", []string{"128", "-129"}},
	{"MEDIUMINT", "integer", "v", []string{"-8388608"}, "22003", []string{"8388608"}},
	{"INT UNSIGNED", "bigint", "v", []string{"0", "4294967295"}, "22003", []string{"-1", "4294967296"}},
	{"BIGINT UNSIGNED", "numeric(20,0)", "v", []string{"18446744073709551615"}, "22003", []string{"-1", "18446744073709551616", "NaN"}},
	{"YEAR", "smallint", "v", []string{"1901", "2155"}, "22003", []string{"24", "0", "2156"}},
	{"DECIMAL(30,2) UNSIGNED", "numeric(30,2)", "v", []string{"1234567890123456789012345678.90"}, "22003", []string{"NaN", "-0.01"}},
	{"FLOAT", "real", "CONCAT(v * 1e0)", []string{"1.6777216e+07 => 16777216", "0.1 => 0.10000000149011612"}, "22003", []string{"NaN", "-Infinity"}},
	{"FLOAT(12,2)", "numeric(12,2)", "CONCAT(v)", []string{"1234.56", "0.10"}, "22003", []string{"1234567890.12"}},
	{"DOUBLE", "double precision", "CONCAT(v)", []string{"0.30000000000000004", "1e+300 => 1e300"}, "22003", []string{"Infinity"}},
	{"DATE", "date", "v", []string{"0001-01-01", "9999-12-31"}, "22008", []string{"infinity", "-infinity", "10000-01-01", "0044-03-15 BC"}},
	{"DATETIME(1)", "timestamp(1)", "v", []string{"2031-05-05 23:00:00.5"}, "22008", []string{"infinity"}},
	{"TIMESTAMP(1) NULL", "timestamptz(1)", "UNIX_TIMESTAMP(v)", []string{"2031-05-05 23:00:00.5+00 => 1935788400.5", "1970-01-01 00:00:01+00 => 1.0", "2038-01-19 03:14:07.9+00 => 2147483647.9"}, "22008", []string{"2038-01-19 03:14:08+00", "1970-01-01 00:00:00+00"}},
	{"TIME", "time(0)", "v", []string{"24:00:00"}, "", nil},
	{"CHAR(3)", "character(3)", "v", []string{"a   => a", " é  =>  é"}, "", nil},
	{"VARCHAR(20) CHARSET utf8mb4", "character varying(20)", "HEX(v)", []string{"🦉 => F09FA689", " => ", "\\\t\n\r'\x1a  => 5C090A0D271A20", "NULL => 4E554C4C"}, "", nil},
	{"TEXT CHARSET utf8mb3", "text", "v", []string{"€", `a\N`}, "22P05", []string{"🦉"}},
	{"TEXT CHARSET latin1", "text", "HEX(v)", []string{"é€\u0081 => E98081"}, "22P05", []string{"ő"}},
	{"TEXT CHARSET ascii", "text", "v", []string{"e"}, "22P05", []string{"é"}},
	{"TEXT CHARSET sjis", "text", "v", []string{"表"}, "22P05", []string{"é"}},
	{"TEXT CHARSET cp932", "text", "v", []string{"表"}, "22P05", []string{"\u6661"}},
	{"TEXT CHARSET utf16", "text", "v", []string{"a🦉"}, "", nil},
	{"BINARY(2)", "bytea", "HEX(v)", []string{"\x00\xff => 00FF"}, "22026", []string{"a"}},
	{"BLOB", "bytea", "HEX(v)", []string{"\xe2\\\t\xf0\n\x00 => E25C09F00A00", " => "}, "", nil},
	{`ENUM('2','1','it''s','é\\')`, "text", "v", []string{"1", "2", "it's", `é\`}, "22P02", []string{"3", "", "IT'S"}},
	{"ENUM('é','unsigned') CHARSET utf8mb4", "text", "v", []string{"é"}, "22P02", []string{"e"}},
	{"SET('a','b')", "text", "v", []string{"", "b", "a,b"}, "22P02", []string{"b,a", "a,a", "3"}},
}

// loadBothWays stores the rows once by INSERT, and again among enough NULLs for LOAD DATA.
func (d database) loadBothWays(table string, values []string) (want []string) {
	var rows []string
	for i, v := range values {
		rows = append(rows, strconv.Itoa(i)+"|"+v)
	}
	d.OK(d.Load(table, rows...))
	padded := append(numbered(1e18, 500, sqltest.Null), rows...)
	d.OK(d.Load(table, padded...))
	return append(padded, rows...)
}

func TestColumnTypes(t *testing.T) {
	onEachServer(t, func(d database) {
		for i, c := range columnTypes {
			table := "t" + strconv.Itoa(i)
			d.exec("CREATE TABLE " + table + " (id BIGINT, v " + c.column + ")")
			if got := d.Table(table).Columns[1].Type.String(); got != c.seenAs {
				d.T.Errorf("%s is seen as %s", c.column, got)
			}
			var sent, shown []string
			for _, v := range c.kept {
				canonical, native, differs := strings.Cut(v, " => ")
				if !differs {
					native = canonical
				}
				sent, shown = append(sent, canonical), append(shown, native, native)
			}
			want := d.loadBothWays(table, sent)
			for _, v := range c.refused {
				d.Refused(d.Load(table, append(numbered(1e18, 500, sqltest.Null), "0|"+v)...), c.code, 501)
			}
			d.Equal(d.stored("SELECT "+c.read+" FROM "+table+" WHERE v IS NOT NULL"), shown...)
			d.Equal(d.Rows(table), want...)
			d.Equal(d.Rows(table, d.Where(table, "v", targets.Equal, sent[0])), "0|"+sent[0], "0|"+sent[0])
		}
	})
}

// The fallback to INSERT would hide a LOAD DATA that never works.
func TestEveryColumnTypeTakesLoadData(t *testing.T) {
	for _, fresh := range []func(testing.TB) string{rig.MySQL, rig.MariaDB} {
		d := open(t, fresh(t))
		definitions, row := "j JSON", `{"é": [1.5, "\\"]}`
		for i, c := range columnTypes {
			first, _, _ := strings.Cut(c.kept[0], " => ")
			definitions, row = fmt.Sprintf("%s, v%d %s", definitions, i, c.column), row+"|"+first
		}
		d.exec("CREATE TABLE t (" + definitions + ")")
		x := d.Begin().(*tx)
		w := writer{tx: x, plan: d.Plan("t").(*plan)}
		out, err := w.load(t.Context(), x.start(), sqltest.Batch(len(columnTypes)+1, row))
		if err != nil || out != (outcome{affected: 1, complete: true}) {
			t.Errorf("LOAD DATA gave %+v, %v", out, err)
		}
	}
}

func TestMariaDBTypes(t *testing.T) {
	d := open(t, rig.MariaDB(t))
	for i, c := range [][3]string{{"UUID", "uuid", "123e4567-e89b-12d3-a456-426614174000"}, {"INET6", "inet", "2001:db8::ff00:42"}, {"JSON", "json", `{"a":  1.10}`}} {
		table := "t" + strconv.Itoa(i)
		d.exec("CREATE TABLE " + table + " (id BIGINT, v " + c[0] + ")")
		d.Equal([]string{d.Table(table).Columns[1].Type.String()}, c[1])
		d.loadBothWays(table, c[2:])
		d.Equal(d.stored("SELECT v FROM "+table+" WHERE v IS NOT NULL"), c[2], c[2])
	}
	d.exec("CREATE TABLE z (v DOUBLE)")
	d.Refused(d.Load("z", "-0"), pgerr.NumericValueOutOfRange, 1)
}

func TestJSONNumbersSurvive(t *testing.T) {
	d := open(t, rig.MySQL(t))
	d.exec("CREATE TABLE t (id INT, v JSON)")
	for _, number := range []string{"18446744073709551616", "-9223372036854775809", "0.12345678901234567890123"} {
		d.Refused(d.Load("t", `1|{"a\"": [`+number+"]}"), pgerr.NumericValueOutOfRange, 1)
	}
	exact := `["0.12345678901234567890123", 18446744073709551615, -9223372036854775808, 94.52706955539223]`
	d.OK(d.Load("t", "0|"+exact))
	d.Equal(d.stored("SELECT v FROM t"), exact)

	random := rand.New(rand.NewPCG(1, 2))
	want := make([]float64, 20000)
	spelled := make([]string, len(want))
	for i := range want {
		want[i] = random.NormFloat64() * math.Pow10(random.IntN(60)-30)
		spelled[i] = strconv.FormatFloat(want[i], 'f', -1, 64)
	}
	d.OK(d.Load("t", "1|["+strings.Join(spelled, ", ")+"]"))
	var got []float64
	d.OK(json.Unmarshal([]byte(d.stored("SELECT v FROM t WHERE id = 1")[0]), &got))
	if !slices.Equal(got, want) {
		t.Error("MySQL changed some doubles")
	}
}

func TestImageKeepsWhatPostgreSQLCannot(t *testing.T) {
	onEachServer(t, func(d database) {
		d.exec(`CREATE TABLE t (id INT PRIMARY KEY, b TINYINT(1), d DATE, h TIME, y YEAR, f FLOAT, p POINT, g INT AS (id + 1));
			SET sql_mode = ''; INSERT INTO t VALUES (1, 7, '0000-00-00', '-100:00:00', 0, 1.2345678, POINT(1, 2), DEFAULT)`)
		const read = "SELECT CONCAT_WS('|', id, b, d, h, y, f * 1e0, HEX(p), g) FROM t"
		want, table := d.stored(read), d.Table("t")
		plan, err := d.Target.Plan(targets.Spec{Table: table, Image: true})
		d.OK(err)
		d.OK(d.In(func(tx targets.Tx) error {
			ctx, saved := d.T.Context(), targets.Batch{Width: len(plan.Columns())}
			d.OK(tx.Scan(ctx, targets.Query{Table: table, Image: true}, func(b *targets.Batch) error { saved.AddRows(b, 0, b.Len()); return nil }))
			_, err := tx.Delete(ctx, targets.Query{Table: table, Among: &targets.Among{Plan: plan, Rows: &saved}})
			d.OK(err)
			d.OK(plan.Check(&saved, 0))
			_, err = tx.Write(ctx, plan, targets.RowsOf(&saved))
			return err
		}))
		d.Equal(d.stored(read), want...)
	})
}

func TestCreateTableWithinMySQLLimits(t *testing.T) {
	onEachServer(t, func(d database) {
		labels := value.Type{Kind: value.Enum, Name: "many", Labels: numbered(0, 200, "label")}
		create := targets.CreateTable{Table: targets.Name{Table: "wide"}, Key: []string{"b", "n"}, Columns: []targets.ColumnDef{
			{Name: "b", Type: value.Type{Kind: value.Bytea}}, {Name: "n"}, {Name: "e", Type: labels},
			{Name: "owl", Default: &targets.Default{Value: []byte("it's 🦉")}},
		}}
		for i := range 100 {
			create.Columns = append(create.Columns, targets.ColumnDef{Name: "v" + strconv.Itoa(i), Type: value.Type{Kind: value.Varchar, Length: 255}})
		}
		d.OK(d.Apply(create))
		d.OK(d.Apply(targets.CreateIndex{Table: d.Table("wide"), Columns: []string{"owl"}, Unique: true}))
		spec := d.Spec("wide", targets.ConflictError, "b", "n")
		_, err := d.Write(spec, "k|"+strings.Repeat("é", 384)+" ")
		d.Refused(err, pgerr.StringDataRightTruncation, 1)
		_, err = d.Write(spec, "k|"+strings.Repeat("é", 384))
		d.OK(err)
		d.Equal(d.stored("SELECT owl FROM wide"), "it's 🦉")
	})
}

func TestForeignKeyToAWiderInteger(t *testing.T) {
	onEachServer(t, func(d database) {
		for name, kind := range map[string]value.Kind{"big": value.Int8, "small": value.Int2, "other": value.Int2} {
			d.OK(d.Apply(targets.CreateTable{Table: targets.Name{Table: name}, Key: []string{"id"}, Columns: []targets.ColumnDef{{Name: "id", Type: value.Type{Kind: kind}}}}))
			d.OK(d.Load(name, "1"))
		}
		for _, child := range []string{"small", "other"} {
			d.OK(d.Apply(targets.AddForeignKey{Table: d.Table(child), Parent: d.Table("big"), Name: "same_name", Columns: []string{"id"}}))
			d.Refused(d.Load(child, "2"), pgerr.ForeignKeyViolation, 1)
			d.Equal([]string{d.Table(child).Columns[0].Type.String()}, "smallint")
		}
	})
}

func TestKeyRefusesToCutStoredText(t *testing.T) {
	onEachServer(t, func(d database) {
		d.OK(d.Apply(targets.CreateTable{Table: targets.Name{Table: "t"}, Columns: []targets.ColumnDef{{Name: "v"}}}))
		long := "x" + strings.Repeat(" ", 800)
		d.OK(d.Load("t", long))
		d.Refused(d.Apply(targets.AddKey{Table: d.Table("t"), Columns: []string{"v"}}), pgerr.FeatureNotSupported, 0)
		d.Equal(d.Rows("t"), long)
	})
}

func FuzzParseLabels(f *testing.F) {
	f.Add("it's", "\\n,\n")
	quote := strings.NewReplacer("'", "''", `\`, `\\`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, a, b string) {
		parseLabels(a)
		if got := parseLabels("enum('" + quote.Replace(a) + "','" + quote.Replace(b) + "')"); !slices.Equal(got, []string{a, b}) {
			t.Errorf("got %q", got)
		}
	})
}

// The results are what MySQL 8.0.33 stores.
func TestQuickParse(t *testing.T) {
	for digits, want := range map[string]float64{"9452706955539223": 94.52706955539225, "9925434121760651": 99.25434121760652} {
		if got := quickParse([]byte(digits), -14); got != want {
			t.Errorf("%se-14 gave %v", digits, got)
		}
	}
}

// misreading is a JSON column of MySQL 8.
var misreading = func() (c column) {
	c.misreadsDoubles = true
	return c
}()

// About one double in 100,000 has no spelling that MySQL 8 reads right.
const unspellable = 15935.135267973541

func TestOnlyAnUnspellableDoubleIsRefused(t *testing.T) {
	if err := misreading.checkJSON(strconv.AppendFloat(nil, unspellable, 'f', -1, 64)); err == nil || err.Code != pgerr.NumericValueOutOfRange {
		t.Errorf("got %v", err)
	}
	for f, i := unspellable, 0; i < 1000; i++ {
		if f = math.Nextafter(f, 0); misreading.checkJSON(strconv.AppendFloat(nil, f, 'f', -1, 64)) != nil {
			t.Errorf("%v was refused", f)
		}
	}
}

// A double is refused, or read as it was.
func FuzzRespelled(f *testing.F) {
	for _, seed := range []float64{94.52706955539223, -57831.30865466346, 1e23, 5e-324, math.MaxFloat64, unspellable} {
		f.Add(seed, `["\"", 0.00000000000000000, -1`)
	}
	f.Fuzz(func(t *testing.T, want float64, junk string) {
		appendRespelled(nil, []byte(junk))
		number := strconv.AppendFloat(nil, want, 'f', -1, 64)
		if math.IsNaN(want) || math.IsInf(want, 0) || isSafeNumber(number) || misreading.checkJSON(number) != nil {
			return
		}
		integer, power, _ := strings.Cut(string(appendRespelled(nil, number)), "e")
		exponent, _ := strconv.Atoi(power)
		if integer == "" || quickParse([]byte(integer), exponent) != want {
			t.Errorf("%v became %se%s", want, integer, power)
		}
	})
}
