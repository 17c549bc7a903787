package postgres

// These pieces of SQL read only the catalog, and lock no table. In them, c is a
// table, m is c or one of its partitions, and p is the publication.

// inFamily is the condition that m is c, or a partition of it at any depth.
const inFamily = `m.oid = ANY (CASE WHEN c.relkind <> 'p' THEN ARRAY[c.oid] ELSE ARRAY(
  WITH RECURSIVE family(oid) AS (SELECT c.oid UNION ALL SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid)
  SELECT oid FROM family) END)`

// identityColumns are the numbers of the columns of m's replica identity, and NULL if that is no index.
const identityColumns = `(SELECT (indkey::int2[])[0:indnkeyatts - 1] FROM pg_index WHERE indrelid = m.oid AND indisvalid AND indimmediate
  AND CASE m.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END LIMIT 1)`

const hasChildren = `(c.relkind = 'r' AND c.relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid))`

// typeWords are the labels or fields of a column's type, whose change alters the text of stored values.
const typeWords = `CASE WHEN atttypid >= 16384 THEN (SELECT concat(
  ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = ANY (ARRAY[t.oid, typelem, typbasetype]) ORDER BY oid),
  ARRAY(SELECT f.attnum FROM pg_attribute f WHERE f.attrelid = typrelid AND NOT f.attisdropped ORDER BY 1))
  FROM pg_type t WHERE t.oid = atttypid) END`

// listing is the OID of what puts a table into p, or NULL. A table that leaves and joins again has another.
func (l *changeLog) listing(table string) string {
	bySchema := ""
	if l.version >= 15 {
		bySchema = `(SELECT oid FROM pg_publication_namespace WHERE pnnspid = ` + table + `.relnamespace AND pnpubid = p.oid), `
	}
	return `coalesce((SELECT oid FROM pg_publication_rel WHERE prrelid = ` + table + `.oid AND prpubid = p.oid), ` +
		bySchema + `CASE WHEN p.puballtables THEN p.oid END)`
}

// listedAncestor gives something of a table in p that c is a partition of, or NULL.
func (l *changeLog) listedAncestor(what string) string {
	return `CASE WHEN c.relispartition THEN (SELECT ` + what + ` FROM pg_partition_ancestors(c.oid) JOIN pg_class a ON a.oid = relid
	  WHERE a.oid <> c.oid AND ` + l.listing("a") + ` IS NOT NULL LIMIT 1) END`
}

// unpublishedIdentity is the condition that m's identity has a generated column
// that p leaves out. From version 18, the server then refuses updates.
func (l *changeLog) unpublishedIdentity() string {
	if l.version < 18 {
		return "false"
	}
	return `EXISTS (SELECT FROM pg_attribute WHERE attrelid = m.oid AND NOT attisdropped
	  AND (attgenerated = 'v' OR attgenerated = 's' AND p.pubgencols <> 's')
	  AND (m.relreplident = 'f' OR attnum = ANY (` + identityColumns + `::int2[])))`
}

// tableVersion is db.LogTable.Version. Positions store it, so a change here costs each table a round.
func (l *changeLog) tableVersion() string { return l.versionWith("true") }

// versionWith is the version that c would have with only the partitions m that meet a condition.
func (l *changeLog) versionWith(condition string) string {
	return `left(encode(sha256(textsend(concat_ws('|', p.oid, p.xmin, ` + l.listing("c") + `, ` + l.listedAncestor(l.listing("a")) + `,
	  ` + hasChildren + `, c.relrowsecurity,
	  ARRAY(SELECT concat_ws(' ', attnum, attname, atttypid, atttypmod, CASE WHEN attgenerated <> '' THEN
	      (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) END, ` + typeWords + `)
	    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	  ARRAY(SELECT concat_ws(' ', m.oid, m.relfilenode, m.relreplident, ` + identityColumns + `, CASE WHEN m.oid <> c.oid THEN
	      (SELECT xmin FROM pg_inherits WHERE inhrelid = m.oid) END)
	    FROM pg_class m WHERE ` + inFamily + ` AND (` + condition + `) ORDER BY m.oid)))), 'hex'), 16)`
}

// versionsSQL gives the name, OID and version of each of the tables $1 that exists, under the publication $2.
func (l *changeLog) versionsSQL() string {
	return `SELECT name, c.oid, ` + l.tableVersion() + `
	FROM unnest($1::text[]) name JOIN pg_class c ON c.oid = to_regclass(name) LEFT JOIN pg_publication p ON pubname = $2`
}

// membersSQL names the tables of the publication $1, and takes more conditions.
const membersSQL = `SELECT (SELECT format('%I.%I', nspname, c.relname) FROM pg_namespace n WHERE n.oid = c.relnamespace)
	FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid WHERE pubname = $1`

// endangeredSQL names the members whose updates and deletes the server refuses because they are members.
func (l *changeLog) endangeredSQL() string {
	return membersSQL + ` AND (SELECT bool_or(m.relkind = 'r' AND m.relpersistence = 'p'
	  AND (m.relreplident <> 'f' AND ` + identityColumns + ` IS NULL OR ` + l.unpublishedIdentity() + `)) FROM pg_class m WHERE ` + inFamily + `)`
}

// inspectSQL gives an inspection of the table $1 under the publication $2, as JSON.
func (l *changeLog) inspectSQL() string {
	narrowed := "false"
	if l.version >= 15 {
		narrowed = `EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = c.oid AND prpubid = p.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL))`
	}
	names := func(table, numbers string) string {
		return `ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = ` + table + `.oid AND attnum = ANY (` + numbers + `::int2[]))`
	}
	return `SELECT json_build_object('id', c.oid::text, 'version', ` + l.tableVersion() + `,
	  'user', quote_ident(current_user), 'owner', c.relowner::regrole::text, 'owned', pg_has_role(c.relowner, 'USAGE'),
	  'system', c.oid < 16384, 'hasChildren', ` + hasChildren + `, 'rowSecurity', row_security_active(c.oid),
	  'listed', ` + l.listing("c") + ` IS NOT NULL, 'listedAncestor', ` + l.listedAncestor("a.relname") + `,
	  'minor', current_setting('server_version_num')::int % 100, 'viaRoot', coalesce(p.pubviaroot, true), 'narrowed', ` + narrowed + `,
	  'generated', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped),
	  'unique', ARRAY(SELECT json_build_object('deferrable', NOT indimmediate, 'columns', ` + names("c", "(indkey::int2[])[0:indnkeyatts - 1]") + `)
	    FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL),
	  'family', ARRAY(SELECT json_build_object('name', (SELECT format('%I.%I', nspname, m.relname) FROM pg_namespace n WHERE n.oid = m.relnamespace),
	      'kind', m.relkind, 'logged', m.relpersistence = 'p', 'full', m.relreplident = 'f', 'identity', ` + names("m", identityColumns) + `,
	      'unpublishedIdentity', ` + l.unpublishedIdentity() + `)
	    FROM pg_class m WHERE ` + inFamily + ` ORDER BY m.oid <> c.oid, m.oid))
	FROM pg_class c LEFT JOIN pg_publication p ON pubname = $2 WHERE c.oid = to_regclass($1)`
}
