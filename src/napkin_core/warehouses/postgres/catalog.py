"""Queries on PostgreSQL's catalog: a relation's columns, keys and attachments."""

from napkin_core.common.names import Name, Part
from napkin_core.sql.dialects.postgres import POSTGRES
from napkin_core.warehouses.model import Attachment, Need, Relation, Session

KIND = "CASE c.relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END"
PARTITION_TREE = "SELECT {}::regclass::oid UNION SELECT relid FROM pg_partition_tree({}::regclass)"
PUBLICATION = "place in the publication"
GRANTEE = "CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END"

# In these, `r` is the relation or one of its partitions, and `a` is one of its columns.
# Objects have a row in a catalog, and so may have a comment and depend on columns.
_OBJECTS = f"""
    SELECT r.oid, 'pg_constraint'::regclass, k.oid, CASE contype WHEN 'f' THEN 32 ELSE 30 END,
        CASE contype WHEN 'p' THEN 'primary key' WHEN 'u' THEN 'unique constraint'
            WHEN 'c' THEN 'check constraint' WHEN 'f' THEN 'foreign key' ELSE 'constraint' END,
        quote_ident(conname), format('CONSTRAINT %I ON %s', conname, r.name),
        format('%s ADD CONSTRAINT %I %s', altering, conname, pg_get_constraintdef(k.oid)),
        format('%s DROP CONSTRAINT %I', altering, conname), 'required'
    FROM r JOIN pg_constraint AS k ON conrelid = r.oid
    WHERE contype NOT IN ('t', 'n') AND conparentid = 0 AND conislocal
    UNION ALL
    SELECT r.oid, 'pg_class'::regclass, i.oid, 31,
        CASE WHEN indisunique THEN 'unique index' ELSE 'index' END,
        quote_ident(i.relname), format('INDEX %I.%I', r.nspname, i.relname),
        replace(pg_get_indexdef(i.oid), ' ON ONLY ' || r.name, ' ON ' || r.name),
        format('DROP INDEX %I.%I', r.nspname, i.relname),
        CASE WHEN indisunique AND indisvalid THEN 'required' ELSE 'optional' END
    FROM r JOIN pg_index ON indrelid = r.oid JOIN pg_class AS i ON i.oid = indexrelid
    WHERE NOT i.relispartition AND i.oid NOT IN (
        SELECT conindid FROM pg_constraint WHERE conrelid = r.oid AND contype <> 'f'
    )
    UNION ALL
    SELECT r.oid, 'pg_trigger'::regclass, t.oid, 40, 'trigger',
        quote_ident(tgname), format('TRIGGER %I ON %s', tgname, r.name),
        pg_get_triggerdef(t.oid), format('DROP TRIGGER %I ON %s', tgname, r.name), 'required'
    FROM r JOIN pg_trigger AS t ON tgrelid = r.oid AND NOT tgisinternal
    UNION ALL
    SELECT r.oid, 'pg_rewrite'::regclass, w.oid, 40, 'rule',
        quote_ident(rulename), format('RULE %I ON %s', rulename, r.name),
        pg_get_ruledef(w.oid), format('DROP RULE %I ON %s', rulename, r.name), 'required'
    FROM r JOIN pg_rewrite AS w ON ev_class = r.oid AND rulename <> '_RETURN'
    UNION ALL
    SELECT r.oid, 'pg_policy'::regclass, p.oid, 40, 'policy',
        quote_ident(polname), format('POLICY %I ON %s', polname, r.name),
        format(
            'CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname, r.name, permissive, cmd,
            (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) AS role),
            ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')'
        ), format('DROP POLICY %I ON %s', polname, r.name), 'required'
    FROM r JOIN pg_policy AS p ON polrelid = r.oid
    JOIN pg_policies ON (schemaname, tablename, policyname) = (r.nspname, r.relname, polname)
    UNION ALL
    SELECT r.oid, 'pg_statistic_ext'::regclass, s.oid, 40, 'statistics object',
        quote_ident(stxname), format('STATISTICS %s.%I', stxnamespace::regnamespace, stxname),
        pg_get_statisticsobjdef(s.oid),
        format('DROP STATISTICS %s.%I', stxnamespace::regnamespace, stxname), 'optional'
    FROM r JOIN pg_statistic_ext AS s ON stxrelid = r.oid
    UNION ALL
    SELECT r.oid, 'pg_publication_rel'::regclass, m.oid, 70, '{PUBLICATION}',
        quote_ident(pubname), '',
        format('ALTER PUBLICATION %I ADD TABLE %s%s', pubname, r.name, {{published}}),
        format('ALTER PUBLICATION %I DROP TABLE %s', pubname, r.name), 'required'
    FROM r JOIN pg_publication_rel AS m ON prrelid = r.oid
    JOIN pg_publication AS p ON p.oid = prpubid
"""
_PUBLISHED_SINCE_15 = """concat(
    (
        SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
        FROM a WHERE attrelid = r.oid AND attnum = ANY (prattrs)
    ), ' WHERE (' || pg_get_expr(prqual, prrelid) || ')'
)"""
_OF_OBJECTS = """
    SELECT relation, position, kind, name, statement, removal, need, columns FROM o
    UNION ALL
    SELECT relation, 60, 'comment on the ' || kind, name,
        format('COMMENT ON %s IS %L', subject, description), '', 'column', columns
    FROM o JOIN pg_description ON (classoid, objoid, objsubid) = (catalog, id, 0)
    UNION ALL
    SELECT r.oid, 41, 'firing mode of the ' || o.kind, format('%s (%s)', o.name, mode),
        format('%s %s %s %s', altering, mode, upper(o.kind), o.name), '', 'column', columns
    FROM o JOIN r ON r.oid = relation JOIN (
        SELECT tableoid, oid, tgenabled FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM r)
        UNION ALL
        SELECT tableoid, oid, ev_enabled FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM r)
    ) AS f (catalog, id, letter) USING (catalog, id)
    JOIN (VALUES ('D', 'DISABLE'), ('R', 'ENABLE REPLICA'), ('A', 'ENABLE ALWAYS'))
        AS modes (letter, mode) ON modes.letter = f.letter::text
"""
# What the definition of an index, a key or a statistics object leaves out.
_OF_INDEXES_AND_STATISTICS = """
    SELECT r.oid, 44, kind, format('%I%s', i.relname, ' (' || detail || ')'), statement, '',
        'optional', ARRAY(SELECT attname FROM a WHERE attrelid = r.oid AND attnum = ANY (indkey))
    FROM r JOIN pg_index ON indrelid = r.oid JOIN pg_class AS i ON i.oid = indexrelid,
    format('INDEX %I.%I', r.nspname, i.relname) AS subject, LATERAL (
        SELECT 'tablespace of the index', NULL,
            format('ALTER %s SET TABLESPACE %I', subject, spcname)
        FROM pg_tablespace WHERE oid = i.reltablespace
        UNION ALL SELECT 'statistics target of the index', attnum::text,
            format('ALTER %s ALTER %s SET STATISTICS %s', subject, attnum, attstattarget)
        FROM pg_attribute WHERE attrelid = i.oid AND attstattarget >= 0
        UNION ALL SELECT 'options of the index', NULL,
            format('ALTER %s SET (%s)', subject, array_to_string(i.reloptions, ', '))
        WHERE i.reloptions IS NOT NULL AND i.oid IN (SELECT conindid FROM pg_constraint)
        UNION ALL SELECT 'comment on the index', NULL,
            format('COMMENT ON %s IS %L', subject, description)
        FROM pg_description WHERE (classoid, objoid) = (i.tableoid, i.oid)
            AND i.oid NOT IN (SELECT id FROM o)
    ) AS found (kind, detail, statement)
    WHERE NOT i.relispartition
    UNION ALL
    SELECT relation, 44, found.kind, name, format('ALTER %s %s', subject, action), '', 'optional',
        columns
    FROM o JOIN pg_statistic_ext AS s ON (s.tableoid, s.oid) = (catalog, id), LATERAL (
        SELECT 'owner ' || stxowner::regrole || ' of the statistics object',
            'OWNER TO ' || stxowner::regrole WHERE pg_get_userbyid(stxowner) <> current_user
        UNION ALL SELECT 'target of the statistics object', 'SET STATISTICS ' || target
        -- PostgreSQL 12 has no such column.
        FROM CAST(to_jsonb(s) ->> 'stxstattarget' AS int) AS target WHERE target >= 0
    ) AS found (kind, action)
"""
_OF_THE_RELATION = """
    SELECT r.oid, position, kind, found.name, altering || ' ' || action, altering || ' ' || undoing,
        need, NULL::name[]
    FROM r, LATERAL (
        SELECT 10, 'owner', relowner::regrole::text, 'OWNER TO ' || relowner::regrole,
            'OWNER TO CURRENT_USER', 'required'
        UNION ALL SELECT 1, 'partitioning', 'by ' || pg_get_partkeydef(r.oid), NULL, NULL,
            'required' WHERE relkind = 'p'
        UNION ALL SELECT 2, 'parent table', inhparent::regclass::text, NULL, NULL, 'required'
        FROM pg_inherits WHERE inhrelid = r.oid
        UNION ALL SELECT 2, 'row type', reloftype::regtype::text, NULL, 'NOT OF', 'required'
        WHERE reloftype <> 0
        UNION ALL SELECT 11, 'setting', 'UNLOGGED', 'SET UNLOGGED', 'SET LOGGED', 'optional'
        WHERE relpersistence = 'u'
        UNION ALL SELECT 11, 'tablespace', spcname::text, format('SET TABLESPACE %I', spcname),
            'SET TABLESPACE pg_default', 'required'
        FROM pg_tablespace WHERE oid = reltablespace
        UNION ALL SELECT 11, 'access method', amname::text, format('SET ACCESS METHOD %I', amname),
            NULL, 'required'
        FROM pg_am WHERE oid = relam AND amname <> 'heap'
        UNION ALL SELECT 12, 'option', option, format('SET (%s = %L)', option, setting),
            format('RESET (%s)', option), CASE relkind WHEN 'v' THEN 'required' ELSE 'optional' END
        FROM (
            SELECT option_name, option_value FROM pg_options_to_table(r.reloptions)
            UNION ALL SELECT 'toast.' || option_name, option_value
            FROM pg_class AS toast, pg_options_to_table(toast.reloptions)
            WHERE toast.oid = r.reltoastrelid
        ) AS options (option, setting)
        UNION ALL SELECT 42, 'row-level security', '(enabled)', 'ENABLE ROW LEVEL SECURITY',
            'DISABLE ROW LEVEL SECURITY', 'required' WHERE relrowsecurity
        UNION ALL SELECT 42, 'row-level security', '(forced)', 'FORCE ROW LEVEL SECURITY',
            'NO FORCE ROW LEVEL SECURITY', 'required' WHERE relforcerowsecurity
        UNION ALL SELECT 43, 'replica identity', identity, 'REPLICA IDENTITY ' || identity,
            'REPLICA IDENTITY DEFAULT', 'required'
        FROM (
            SELECT 'FULL' WHERE relreplident = 'f'
            UNION ALL SELECT 'NOTHING' WHERE relreplident = 'n' AND relkind IN ('r', 'p')
            UNION ALL SELECT 'USING INDEX ' || quote_ident(i.relname)
            FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
            WHERE indrelid = r.oid AND indisreplident
        ) AS identities (identity)
        UNION ALL SELECT 43, 'clustering', format('on %I', i.relname),
            format('CLUSTER ON %I', i.relname), 'SET WITHOUT CLUSTER', 'optional'
        FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
        WHERE indrelid = r.oid AND indisclustered
        UNION ALL SELECT 3, 'place in a subscription', srsubid::text, NULL, NULL, 'required'
        FROM pg_subscription_rel WHERE srrelid = r.oid
    ) AS found (position, kind, name, action, undoing, need)
"""
_OF_COLUMNS = """
    SELECT r.oid, position, kind, format('%I', attname),
        format('%s ALTER %I ', altering, attname) || action,
        format('%s ALTER %I ', altering, attname) || undoing, need, ARRAY[attname]
    FROM r JOIN a ON attrelid = r.oid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum), LATERAL (
        SELECT 20, 'NOT NULL on', 'SET NOT NULL', 'DROP NOT NULL', 'column' WHERE attnotnull
        UNION ALL SELECT 21, 'default of', 'SET DEFAULT ' || pg_get_expr(adbin, adrelid),
            'DROP DEFAULT', 'column' WHERE atthasdef AND attgenerated = ''
        UNION ALL SELECT 4, 'generated column', NULL, 'DROP EXPRESSION', 'required'
        WHERE attgenerated <> ''
        UNION ALL SELECT 4, 'identity column', NULL, 'DROP IDENTITY', 'required'
        WHERE attidentity <> ''
        UNION ALL SELECT 22, 'statistics target of', 'SET STATISTICS ' || attstattarget, NULL,
            'optional' WHERE attstattarget >= 0
        UNION ALL SELECT 22, 'options of', format('SET (%s)', array_to_string(attoptions, ', ')),
            NULL, 'optional' WHERE attoptions IS NOT NULL
        UNION ALL SELECT 22, 'storage of', 'SET STORAGE ' || CASE attstorage WHEN 'p' THEN 'PLAIN'
            WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END, NULL, 'optional'
        FROM pg_type WHERE oid = atttypid AND typstorage <> attstorage
        UNION ALL SELECT 22, 'compression of', 'SET COMPRESSION ' || method, NULL, 'optional'
        FROM (VALUES ('p', 'pglz'), ('l', 'lz4')) AS methods (letter, method)
        WHERE letter = {compression}
    ) AS found (position, kind, action, undoing, need)
    UNION ALL
    SELECT r.oid, 5, 'sequence', quote_ident(s.relname), NULL,
        format('ALTER SEQUENCE %I.%I OWNED BY NONE', r.nspname, s.relname), 'required',
        ARRAY[attname]
    FROM r JOIN a ON attrelid = r.oid
    JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, r.oid, attnum)
    JOIN pg_class AS s ON (s.tableoid, s.oid, s.relkind, deptype) = (classid, objid, 'S', 'a')
    UNION ALL
    SELECT r.oid, 60, 'comment on', quote_ident(attname),
        format('COMMENT ON COLUMN %s.%I IS %L', r.name, attname, description), '', 'column',
        ARRAY[attname]
    FROM r JOIN a ON attrelid = r.oid
    JOIN pg_description ON (classoid, objoid, objsubid) = ('pg_class'::regclass, r.oid, attnum)
    UNION ALL
    SELECT r.oid, 60, 'security label', concat(provider, ' on ' || quote_ident(attname)),
        format('SECURITY LABEL FOR %I ON %s IS %L', provider, subject, label),
        format('SECURITY LABEL FOR %I ON %s IS NULL', provider, subject), 'required',
        array_remove(ARRAY[attname], NULL)
    FROM r JOIN pg_seclabel ON (classoid, objoid) = ('pg_class'::regclass, r.oid)
    LEFT JOIN a ON (attrelid, attnum) = (r.oid, objsubid),
    coalesce('COLUMN ' || r.name || '.' || quote_ident(attname), keyword || ' ' || r.name)
        AS subject
"""
# What somebody other than the owner granted is granted again in their name, so that it still
# goes when their own right does. A list of privileges has each grantor before their grantees.
_PRIVILEGES = f"""
    SELECT r.oid, 50 + g.ordinality / 1e6 + CASE WHEN attname IS NULL THEN 0 ELSE 1 END, 'grant',
        format('of %s to %s%s by %s', privilege, {GRANTEE}, option, g.grantor::regrole),
        CASE WHEN g.grantor = relowner THEN granting ELSE format(
            'SET LOCAL ROLE %s; %s; SELECT set_config(''role'', %L, true)',
            g.grantor::regrole, granting, current_setting('role')
        ) END,
        format('REVOKE %s ON %s FROM %s', privilege, r.name, {GRANTEE}), 'column',
        array_remove(ARRAY[attname], NULL)
    FROM r, LATERAL (
        SELECT NULL::name, coalesce(relacl, acldefault('r', relowner))
        UNION ALL SELECT attname, attacl FROM a WHERE attrelid = r.oid
    ) AS lists (attname, acl), aclexplode(acl) WITH ORDINALITY AS g,
    concat(g.privilege_type, ' (' || quote_ident(attname) || ')') AS privilege,
    concat(CASE WHEN g.is_grantable THEN ' WITH GRANT OPTION' END) AS option,
    format('GRANT %s ON %s TO %s%s', privilege, r.name, {GRANTEE}, option) AS granting
    UNION ALL
    SELECT r.oid, 80, 'revoke', format('of %s from %s', privilege_type, relowner::regrole),
        format('REVOKE %s ON %s FROM %s', privilege_type, r.name, relowner::regrole),
        '', 'required', NULL
    FROM r, aclexplode(acldefault('r', relowner))
    WHERE NOT relacl @> makeaclitem(relowner, relowner, privilege_type, false)
"""
_ATTACHMENTS = f"""
    WITH r AS MATERIALIZED (
        SELECT c.*, nspname, {KIND} AS keyword, format('%I.%I', nspname, relname) AS name,
            format('ALTER TABLE %I.%I', nspname, relname) AS altering
        FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
        WHERE c.oid = ANY (ARRAY({PARTITION_TREE}))
    ), a AS MATERIALIZED (
        SELECT * FROM pg_attribute
        WHERE attrelid = ANY (ARRAY(SELECT oid FROM r)) AND attnum > 0 AND NOT attisdropped
    ), o AS MATERIALIZED (
        SELECT *, ARRAY(
            SELECT attname FROM pg_depend JOIN a ON (attrelid, attnum) = (refobjid, refobjsubid)
            WHERE (classid, objid, refobjid) = (catalog, id, relation)
        ) AS columns
        FROM ({_OBJECTS})
            AS o (relation, catalog, id, position, kind, name, subject, statement, removal, need)
    )
    SELECT f.kind, f.name || CASE WHEN r.oid = {{}}::regclass THEN '' ELSE ' in ' || r.name END,
        coalesce(statement, ''), coalesce(removal, ''), need, columns::text[]
    FROM (
        {_OF_OBJECTS} UNION ALL {_OF_THE_RELATION} UNION ALL {_OF_COLUMNS} UNION ALL {_PRIVILEGES}
        UNION ALL {_OF_INDEXES_AND_STATISTICS}
    ) AS f (relation, position, kind, name, statement, removal, need, columns)
    JOIN r ON r.oid = relation ORDER BY position, r.oid, f.name
"""
_REPEATED_INDEXES = """
    SELECT id::regclass::text FROM (
        SELECT indexrelid AS id, row_number() OVER (
            PARTITION BY indisunique, substring(pg_get_indexdef(indexrelid) FROM ' USING .*')
            ORDER BY indexrelid
        ) AS position, age(xmin) <= 0 AS is_new, indisreplident OR indisclustered AS is_in_use
        FROM pg_index WHERE indrelid = {}::regclass
    ) AS found WHERE position > 1 AND is_new AND NOT is_in_use
"""
_REPEATED_CONSTRAINTS = """
    SELECT quote_ident(conname) FROM (
        SELECT conname, age(xmin) <= 0 AS is_new,
            row_number() OVER (PARTITION BY pg_get_constraintdef(oid) ORDER BY oid) AS position
        FROM pg_constraint WHERE conrelid = {}::regclass
    ) AS found WHERE position > 1 AND is_new
"""
INDEXES = """
    SELECT lower(relname), c.oid::regclass::text
    FROM pg_index JOIN pg_class AS c ON c.oid = indexrelid WHERE indrelid = {}::regclass
"""
CASCADES = f"""
    SELECT DISTINCT conrelid::regclass::text FROM pg_constraint
    WHERE confrelid IN ({PARTITION_TREE}) AND conrelid NOT IN ({PARTITION_TREE})
        AND confdeltype IN ('c', 'n', 'd')
"""
OVERLOADS = """
    SELECT p.oid::regprocedure::text, p.xmin::text, coalesce(obj_description(p.oid, 'pg_proc'), '')
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname = {} AND p.proname = {}
"""
RELATIONS = f"""
    SELECT n.nspname, c.relname, {KIND}, obj_description(c.oid, 'pg_class')
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_|^information_schema$'
"""
KNOWN_ROWS = "SELECT reltuples FROM pg_class WHERE oid = {}::regclass"
OPTIONS = "SELECT o.* FROM pg_class, pg_options_to_table(reloptions) AS o WHERE oid = {}::regclass"
IS_PUBLISHED = """
    SELECT FROM pg_publication_tables WHERE schemaname = {} AND tablename = {} LIMIT 1
"""
ENUMS = "SELECT format_type(oid, NULL) FROM pg_type WHERE typtype = 'e'"
COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
HIDES_ROWS = """
    WITH applying AS (
        SELECT polpermissive, polcmd, pg_get_expr(polqual, polrelid) = 'true' AS passes_all
        FROM pg_policy WHERE polrelid = to_regclass({}) AND EXISTS (
            SELECT FROM unnest(polroles) AS role
            WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END
        )
    )
    SELECT row_security_active(to_regclass({})) AND (
        NOT EXISTS (SELECT FROM applying WHERE polpermissive AND polcmd = '*' AND passes_all)
        OR EXISTS (SELECT FROM applying WHERE NOT polpermissive AND NOT passes_all)
    )
"""
TAKES_SPACE = f"SELECT sum(pg_relation_size(oid)) > 0 FROM ({PARTITION_TREE}) AS tree (oid)"
NULLS_AND_COMMENTS = """
    SELECT attname, NOT attnotnull, col_description(attrelid, attnum) FROM pg_attribute
    WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped
"""
PRIMARY_KEY = """
    SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS k (number, position)
    JOIN pg_attribute ON attnum = number
    WHERE conrelid = {}::regclass AND contype = 'p' AND attrelid = conrelid ORDER BY position
"""
FOREIGN_KEYS = """
    SELECT own.attname, n.nspname, c.relname, other.attname FROM pg_constraint
    JOIN pg_attribute AS own ON own.attrelid = conrelid AND own.attnum = conkey[1]
    JOIN pg_attribute AS other ON other.attrelid = confrelid AND other.attnum = confkey[1]
    JOIN pg_class AS c ON c.oid = confrelid JOIN pg_namespace AS n ON n.oid = c.relnamespace
    WHERE conrelid = {}::regclass AND contype = 'f' AND cardinality(conkey) = 1
        AND convalidated AND NOT c.relispartition
"""


def relation_of(schema: str, name: str, kind: str, comment: str | None) -> Relation:
    parts = (Part(schema, True), Part(name, True))
    return Relation(Name(parts, POSTGRES.tables), kind, comment or "")


def about(sql: str, name: Name) -> str:
    """Puts the relation's name, as a literal, for each `{}`."""
    return sql.replace("{}", POSTGRES.literal(POSTGRES.sql(name)))


def attachments(session: Session, name: Name) -> list[Attachment]:
    """The attachments of a relation and of its partitions."""
    version = session.connection.info.server_version
    sql = _ATTACHMENTS.replace("{published}", _PUBLISHED_SINCE_15 if version >= 150000 else "''")
    sql = sql.replace("{compression}", "attcompression::text" if version >= 140000 else "''")
    return [
        Attachment(kind, label, statement, removal, Need(need), tuple(columns or ()))
        for kind, label, statement, removal, need, columns in session.fetch(about(sql, name))
    ]


def drop_repeated_indexes(session: Session, name: Name) -> None:
    for (constraint,) in session.fetch(about(_REPEATED_CONSTRAINTS, name)):
        session.attempt(f"ALTER TABLE {POSTGRES.sql(name)} DROP CONSTRAINT {constraint}")
    for (index,) in session.fetch(about(_REPEATED_INDEXES, name)):
        session.attempt(f"DROP INDEX {index}")
