package sqlserver

import (
	"cmp"
	"context"
	"database/sql/driver"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/h2test"
)

//go:embed testdata/catalog.sql
var catalogViews string

var standIn = h2test.Vendor{
	Mode: "MSSQLServer;DATABASE_TO_UPPER=FALSE;CASE_INSENSITIVE_IDENTIFIERS=TRUE;OPTIMIZE_REUSE_RESULTS=FALSE",
	Run:  runOnH2, Column: asTheDriverGives, Error: asTheServerSays,
}

const objectID = `(SELECT o.object_id FROM sys.objects o WHERE QUOTE_IDENT(o.schema_id) + '.' + QUOTE_IDENT(o.name) = $1)`

// rewrite spells what H2 lacks.
var rewrite = h2test.Rewriter(
	`^SET ANSI_NULLS.*`, "SELECT 1",
	`^SET DEADLOCK_PRIORITY LOW; SET`, "SET SESSION CHARACTERISTICS AS",
	`^SET CONTEXT_INFO (.*)`, "UPDATE sys.marks SET context_info = $1 WHERE session_id = SESSION_ID()",
	`^SELECT collation_name FROM sys.columns WHERE CAST\(COLLATIONPROPERTY.*`, "SELECT name FROM sys.columns WHERE name = 'in_cp850'",
	`^KILL (.*)`, "CALL ABORT_SESSION($1)",
	`^SAVE TRANSACTION`, "SAVEPOINT",
	`^ROLLBACK TRANSACTION`, "ROLLBACK TO SAVEPOINT",
	`^CREATE TABLE (#.*)`, "CREATE LOCAL TEMPORARY TABLE $1 TRANSACTIONAL",
	`^EXEC sp_rename 'hostile', N'(.*)'$`, `EXECUTE IMMEDIATE 'ALTER TABLE hostile RENAME TO ' + QUOTE_IDENT('$1')`,
	`^SELECT XACT_STATE\(\)`, "SELECT 1",
	`^SELECT SYSDATETIMEOFFSET\(\)`, "SELECT CURRENT_TIMESTAMP(7)",
	`SYSDATETIME\(\)`, "LOCALTIMESTAMP(6)",
	`IDENT_CURRENT\((@p1|N'.*')\)`, "(SELECT i.last_value FROM sys.identity_columns i WHERE i.object_id = OBJECT_ID($1))",
	`\bOBJECT_ID\((@p1|N'.*')\)`, objectID,
	`@p(\d)`, "?$1",
	`@@SPID`, "SESSION_ID()",
	`COUNT_BIG`, "COUNT",
	`DB_NAME\(\), 'Updateability'`, "updateability",
	`HAS_PERMS_BY_NAME\(NULL, NULL, [^)]*\)`, "may_view_state",
	`HAS_PERMS_BY_NAME\([^)]*\)$`, "0 FROM sys.facts",
	`SERVERPROPERTY\('EngineEdition'\)`, "3",
	`(?:DATABASEPROPERTYEX|TYPE_NAME)\(`, "(",
	`DB_NAME\(\)`, "DATABASE()",
	`SCHEMA_NAME\(\)`, "CURRENT_SCHEMA",
	`SUSER_SNAME\(\)`, "CURRENT_USER",
	`MIN_ACTIVE_ROWVERSION\(\)`, "(SELECT min_active_rowversion FROM sys.facts)",
	`CONVERT\(varchar\(23\), (\S+), 126\)`, "$1",
	` WITH \(NOLOCK\)`, "",
	`CAST\(CAST\((\S+) AS varchar\(max\)\) AS nvarchar\(max\)\)`, `REGEXP_REPLACE($1, '[^\x00-\xff]', '?')`,
	`\bvarchar(\(\d+\)) COLLATE \w+`, "VARCHAR_IGNORECASE$1",
	` COLLATE \w+|\(max\)`, "",
	`\bdatetimeoffset(\(\d\))`, "TIMESTAMP$1 WITH TIME ZONE",
	`\bdatetime\b`, "TIMESTAMP(3)",
	` rowversion\b`, " BINARY(8)",
)

func runOnH2(ctx context.Context, c *h2test.Conn, statement string, args []any) (*h2test.Result, error) {
	if statement == "DROP TABLE IF EXISTS "+detourName { // H2 would commit, so each gets a new name instead
		c.State["detours"] += "x"
		return &h2test.Result{}, nil
	}
	statement = strings.ReplaceAll(statement, detourName, detourName+c.State["detours"])
	if request, ok := strings.CutPrefix(statement, "INSERTBULK "); ok {
		return bulkCopy(ctx, c, request, args)
	}
	if setting, ok := strings.CutPrefix(statement, "SET IDENTITY_INSERT "); ok {
		c.State["identity"] = setting
		return &h2test.Result{}, nil
	}
	switch match := insertInto.FindStringSubmatch(statement); {
	case match != nil && c.State["identity"] == match[1]+" ON":
		statement = match[0] + " OVERRIDING SYSTEM VALUE" + statement[len(match[0]):]
	case strings.HasPrefix(statement, "KILL "):
		open, err := c.Run(ctx, "SELECT 1 WHERE NOT AUTOCOMMIT()")
		if err != nil || len(open.Rows) > 0 {
			return nil, cmp.Or[error](err, mssql.Error{Number: 6115, Message: "KILL within a transaction"})
		}
	case statement == "SELECT ROWCOUNT_BIG()":
		statement = "SELECT " + c.State["count"]
	}
	result, err := c.Run(ctx, rewrite(statement), args...)
	if err == nil {
		c.State["count"] = strconv.FormatInt(result.Affected, 10)
	}
	return result, err
}

// bulkCopy takes the Go types that the driver's makeParam takes, and mangles a varchar as it does.
func bulkCopy(ctx context.Context, c *h2test.Conn, request string, row []any) (*h2test.Result, error) {
	var bulk struct {
		TableName   string
		ColumnsName []string
	}
	if err := json.Unmarshal([]byte(request), &bulk); err != nil || len(row) == 0 {
		delete(c.State, "types")
		return &h2test.Result{}, err
	}
	names := db.EachName(bulk.ColumnsName, `"#"`, ", ")
	if c.State["copying"] != request || c.State["types"] == "" {
		shape, err := c.Run(ctx, "SELECT "+names+" FROM "+bulk.TableName+" WHERE FALSE")
		if err != nil {
			return nil, err
		}
		c.State["copying"], c.State["types"] = request, ""
		for _, column := range shape.Columns {
			c.State["types"] += typeName(column) + " "
		}
		defaults, err := c.Run(ctx, rewrite("SELECT COALESCE(LISTAGG(name, ' '), '') FROM sys.columns WHERE default_object_id <> 0 AND object_id = OBJECT_ID(@p1)"), bulk.TableName)
		if err != nil {
			return nil, err
		}
		c.State["defaults"] = *defaults.Rows[0][0]
	}
	for i, name := range strings.Fields(c.State["types"]) {
		switch v := row[i].(type) {
		case time.Time:
			if row[i] = h2test.LocalTime(v); name == "DATETIMEOFFSET" {
				row[i] = v
			} else if name == "TIME" {
				row[i] = v.Format("15:04:05.999999999")
			}
		case []byte:
			if name == "UNIQUEIDENTIFIER" {
				row[i] = swapGUID(v)
			}
		case string:
			if name == "VARCHAR" {
				row[i] = string(latin1(v))
			} else if name != "NVARCHAR" && name != "DECIMAL" && name != "MONEY" {
				return nil, errors.New("bulkcopy: invalid type for " + name)
			}
		}
	}
	values := db.EachName(bulk.ColumnsName, "?", ", ")
	for name := range strings.FieldsSeq(c.State["defaults"]) { // at worst, KEEP_NULLS also holds for columns that are left out
		if !slices.Contains(bulk.ColumnsName, name) {
			names, values = names+", "+quote(name), values+", NULL"
		}
	}
	return c.Run(ctx, "INSERT INTO "+bulk.TableName+" ("+names+") VALUES ("+values+")", row...)
}

func latin1(bytes string) (text []rune) {
	for _, b := range []byte(bytes) {
		text = append(text, rune(b))
	}
	return text
}

func swapGUID(id []byte) []byte {
	id = slices.Clone(id)
	slices.Reverse(id[:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return id
}

// typeName is what the driver's makeGoLangTypeName would say.
func typeName(c h2test.Column) string {
	switch numeric := c.Type == "NUMERIC" || c.Type == "DECIMAL"; {
	case numeric && c.Precision == 19 && c.Scale == 4:
		return "MONEY"
	case c.Type == "TIMESTAMP":
		return cmp.Or(map[int64]string{0: "SMALLDATETIME", 3: "DATETIME"}[c.Scale], "DATETIME2")
	}
	return cmp.Or(map[string]string{
		"BOOLEAN": "BIT", "INTEGER": "INT", "DOUBLE PRECISION": "FLOAT", "NUMERIC": "DECIMAL", "UUID": "UNIQUEIDENTIFIER",
		"TIMESTAMP WITH TIME ZONE": "DATETIMEOFFSET", "BINARY VARYING": "VARBINARY", "CHARACTER VARYING": "NVARCHAR", "VARCHAR_IGNORECASE": "VARCHAR",
	}[c.Type], c.Type)
}

var wholeHours = regexp.MustCompile(`[+-]\d\d$`)

// asTheDriverGives follows readByteLenTypeWithEncoding, in the driver's types.go.
func asTheDriverGives(c h2test.Column) (h2test.Column, func(string) driver.Value) {
	c.Type = typeName(c)
	return c, func(text string) driver.Value {
		var value any = text
		switch c.Type {
		case "BIT":
			value = text == "TRUE"
		case "TINYINT", "SMALLINT", "INT", "BIGINT":
			value, _ = strconv.ParseInt(text, 10, 64)
		case "REAL":
			value, _ = strconv.ParseFloat(text, 32)
		case "FLOAT":
			value, _ = strconv.ParseFloat(text, 64)
		case "DECIMAL", "MONEY":
			value = []byte(text)
		case "BINARY", "VARBINARY":
			value, _ = hex.DecodeString(text)
		case "UNIQUEIDENTIFIER":
			id, _ := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
			value = swapGUID(id)
		case "DATE":
			value, _ = time.Parse(time.DateOnly, text)
		case "TIME":
			value, _ = time.Parse(time.DateTime, "0001-01-01 "+text)
		case "SMALLDATETIME", "DATETIME", "DATETIME2":
			value, _ = time.Parse(time.DateTime, text)
		case "DATETIMEOFFSET":
			value, _ = time.Parse(time.DateTime+"-07:00", wholeHours.ReplaceAllString(text, "$0:00"))
		}
		return value
	}
}

func asTheServerSays(e *h2test.Error) error {
	number := cmp.Or(map[int]int32{
		23505: 2627, 23502: 515, 23513: 547, 23506: 547, 23503: 547, 22001: 2628, 50200: 1222, 40001: 1205,
		28000: 18456, 90146: 4060, 90121: 596, 90098: 596, 90007: 596,
	}[e.Code], 102)
	return mssql.Error{Number: number, Message: e.Message}
}
