package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"

	"copyfan/internal/pgerr"
)

// The server's error numbers that the code acts on.
const (
	errDuplicateEntry  = 1062
	errRowTooLarge     = 1118
	errNoSuchTable     = 1146
	errNeedsPrivilege  = 1227
	errSubqueryRows    = 1242
	errFromEngine      = 1296
	errHasChildren     = 1451
	errNoParent        = 1452
	errDuplicateNamed  = 1586
	errRaisedByTrigger = 1644
	errCascadeTooDeep  = 3008
)

// refusals gives PostgreSQL's SQLSTATE for MySQL's and MariaDB's error numbers.
var refusals = byNumber(map[string][]uint16{
	pgerr.UniqueViolation:           {1022, errDuplicateEntry, 1169, errDuplicateNamed, 1859},
	pgerr.ForeignKeyViolation:       {1216, 1217, errHasChildren, errNoParent},
	pgerr.CheckViolation:            {1526, 3819, 4025},
	pgerr.NotNullViolation:          {1048, 1138, 1263, 1364},
	pgerr.StringDataRightTruncation: {1265, 1301, 1406},
	pgerr.NumericValueOutOfRange:    {167, 1264, 1467, 1690},
	pgerr.InvalidDatetimeFormat:     {1292, 1299},
	pgerr.UntranslatableCharacter:   {1300, 1366, 1977, 3854, 3988},
	pgerr.InvalidTextRepresentation: {1367, 1416, 3037, 3140, 3144, 3157, 3643},
	pgerr.DataException:             {1365, 3903, 3904, 3906},
	pgerr.ProgramLimitExceeded:      {1059, 1069, 1070, 1071, 1074, errRowTooLarge, 1153, 1197, 1709},
	pgerr.TooManyColumns:            {1117},
	pgerr.UndefinedTable:            {1051, errNoSuchTable, 1824},
	pgerr.UndefinedColumn:           {1054, 1072},
	pgerr.DuplicateTable:            {1050, 1061},
	pgerr.DuplicateColumn:           {1060},
	pgerr.DuplicateObject:           {1826},
	pgerr.InvalidTableDefinition:    {1068},
	pgerr.InvalidSchemaName:         {1049},
	pgerr.InvalidSavepoint:          {1305},
	pgerr.DependentObjectsExist:     {3730},
	pgerr.InsufficientPrivilege:     {1044, 1142, 1143, errNeedsPrivilege},
	pgerr.InvalidPassword:           {1045, 1698},
	pgerr.DiskFull:                  {1021, 1114},
	pgerr.QueryCanceled:             {1317, 1969, 3024},
	pgerr.FeatureNotSupported:       {1075, 1170, 1235, 1506, 1832, 1833, 3750, 3780},
})

// passingFaults are the errors that a new transaction may not meet.
var passingFaults = byNumber(map[string][]uint16{
	pgerr.DeadlockDetected:     {1213},
	pgerr.SerializationFailure: {1020, 1412, 3101},
	pgerr.LockNotAvailable:     {1205},
	pgerr.TooManyConnections:   {1040, 1203, 1226},
	pgerr.ConnectionFailure:    {1047, 1053, 1152, 1158, 1159, 1160, 1161, 1927, 4031},
	pgerr.ReadOnlyTransaction:  {1290, 1792, 1836}, // a failover is under way
})

func byNumber(states map[string][]uint16) map[uint16]string {
	index := map[uint16]string{}
	for state, numbers := range states {
		for _, n := range numbers {
			index[n] = state
		}
	}
	return index
}

// errorNumber is the server's number for an error, or 0 if the error is not the server's.
func errorNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

var columnInMessage = regexp.MustCompile("(?:for column|^Column|^Field) (?:'(.*?)'|`.*`\\.`(.*?)`)")

// translate gives an error of the server or the link PostgreSQL's SQLSTATE, and its class before a commit.
func translate(err error) error {
	if err == nil {
		return nil
	}
	if _, done := errors.AsType[*pgerr.Error](err); done || errors.Is(err, context.Canceled) {
		return pgerr.From(err)
	}
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return linkError(err)
	}
	out := pgerr.New(sqlState(e), "%s (MySQL error %d)", e.Message, e.Number).WithCause(err)
	if _, passing := passingFaults[e.Number]; passing {
		out.Class = pgerr.Retry
	}
	if e.Number == errRaisedByTrigger {
		out.Class = pgerr.BadRow
	}
	if m := columnInMessage.FindStringSubmatch(e.Message); m != nil && out.Class == pgerr.BadRow {
		out.Column = m[1] + m[2]
	}
	return out
}

func sqlState(e *mysql.MySQLError) string {
	if state := refusals[e.Number] + passingFaults[e.Number]; state != "" {
		return state
	}
	switch state := string(e.SQLState[:]); {
	case e.Number == errRaisedByTrigger:
		return "P0001"
	case strings.HasPrefix(state, "22"), strings.HasPrefix(state, "23"):
		return state
	}
	return pgerr.SystemError
}

func linkError(err error) error {
	out := pgerr.New(pgerr.ConnectionFailure, "the connection to MySQL failed: %v", err).WithCause(err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return out.WithHint("Set ca_file to the certificate of the server's authority. For RDS and Aurora that is AWS's global-bundle.pem.")
	}
	if errors.Is(err, mysql.ErrNoTLS) || errors.Is(err, mysql.ErrCleartextPassword) || errors.Is(err, mysql.ErrUnknownPlugin) {
		return out
	}
	return out.WithClass(pgerr.Retry)
}
