-- A history of format 1: a run that failed, and one that was killed. It must always open.
BEGIN TRANSACTION;
CREATE TABLE napkin_history_attempts (
	run INTEGER NOT NULL,
	position INTEGER NOT NULL,
	target INTEGER NOT NULL,
	name TEXT NOT NULL,
	db_name TEXT NOT NULL,
	parents JSON NOT NULL,
	status TEXT NOT NULL,
	started_at DATETIME,
	finished_at DATETIME,
	seconds DOUBLE,
	rows BIGINT,
	error TEXT,
	PRIMARY KEY (run, position),
	FOREIGN KEY(run) REFERENCES napkin_history_runs (number),
	FOREIGN KEY(target) REFERENCES napkin_history_targets (number)
);
INSERT INTO "napkin_history_attempts" VALUES(1,0,1,'a','dev.a','[]','succeeded','2025-03-01 06:00:00.000000','2025-03-01 06:00:02.000000',2.0,120,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,1,2,'b','dev.b','[0]','failed','2025-03-01 06:00:02.000000','2025-03-01 06:00:03.500000',1.5,NULL,'division by zero');
INSERT INTO "napkin_history_attempts" VALUES(1,2,3,'c','dev.c','[1]','skipped',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "napkin_history_attempts" VALUES(2,0,1,'a','dev.a','[]','succeeded','2025-03-02 06:00:00.000000','2025-03-02 06:00:04.000000',4.0,125,NULL);
INSERT INTO "napkin_history_attempts" VALUES(2,1,2,'b','dev.b','[0]','running','2025-03-02 06:00:04.000000',NULL,NULL,NULL,NULL);
INSERT INTO "napkin_history_attempts" VALUES(2,2,3,'c','dev.c','[1]','waiting',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE napkin_history_format (
	version INTEGER NOT NULL
);
INSERT INTO "napkin_history_format" VALUES(1);
CREATE TABLE napkin_history_runs (
	number INTEGER NOT NULL,
	id TEXT NOT NULL,
	app_name TEXT NOT NULL,
	app_key TEXT NOT NULL,
	"database" TEXT NOT NULL,
	command TEXT NOT NULL,
	status TEXT NOT NULL,
	started_at DATETIME NOT NULL,
	finished_at DATETIME,
	heartbeat_at DATETIME NOT NULL,
	lock_folder TEXT NOT NULL,
	tables INTEGER NOT NULL,
	PRIMARY KEY (number),
	UNIQUE (id)
);
INSERT INTO "napkin_history_runs" VALUES(1,'45e04a36-5c30-4fe5-93dc-4b52983862a4','shop','shop','dev','run','failed','2025-03-01 06:00:00.000000','2025-03-01 06:00:03.600000','2025-03-01 06:00:00.000000','/tmp',3);
INSERT INTO "napkin_history_runs" VALUES(2,'b3e1f9d0-7c13-4315-9c69-d9dd97064a51','shop','shop','dev','run','running','2025-03-02 06:00:00.000000',NULL,'2025-03-02 06:00:00.000000','/tmp',3);
CREATE TABLE napkin_history_targets (
	number INTEGER NOT NULL,
	database_key TEXT NOT NULL,
	name_key TEXT NOT NULL,
	PRIMARY KEY (number),
	UNIQUE (database_key, name_key)
);
INSERT INTO "napkin_history_targets" VALUES(1,'dev','dev.a');
INSERT INTO "napkin_history_targets" VALUES(2,'dev','dev.b');
INSERT INTO "napkin_history_targets" VALUES(3,'dev','dev.c');
CREATE INDEX napkin_history_runs_by_status ON napkin_history_runs (status);
CREATE INDEX napkin_history_runs_by_app ON napkin_history_runs (app_key, number);
CREATE INDEX napkin_history_attempts_by_target ON napkin_history_attempts (target, started_at);
COMMIT;
