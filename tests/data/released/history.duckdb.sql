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
INSERT INTO "napkin_history_attempts" VALUES(1,0,5,'seed','seed','[]','succeeded','2027-01-01 09:58:40.529359','2027-01-01 09:58:40.597170',0.067826,2,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,1,3,'names','names','[0]','succeeded','2027-01-01 09:58:40.598154','2027-01-01 09:58:40.626698',0.028556,NULL,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,2,1,'counted','counted','[1]','succeeded','2027-01-01 09:58:40.633366','2027-01-01 09:58:40.649913',0.016562,1,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,3,4,'priced','priced','[0]','succeeded','2027-01-01 09:58:40.600348','2027-01-01 09:58:40.681457',0.081119,2,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,4,6,'seen','seen','[]','succeeded','2027-01-01 09:58:40.537728','2027-01-01 09:58:40.554106',0.01639,1,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,5,2,'daily','daily','[]','succeeded','2027-01-01 09:58:40.544667','2027-01-01 09:58:40.621619',0.076964,3,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,6,7,'staged','staged','[]','succeeded','2027-01-01 09:58:40.552643','2027-01-01 09:58:40.591117',0.038491,3,NULL);
INSERT INTO "napkin_history_attempts" VALUES(2,0,8,'halves','halves','[]','succeeded','2027-01-01 09:58:41.715036','2027-01-01 09:58:41.761621',0.046598,3,NULL);
INSERT INTO "napkin_history_attempts" VALUES(3,0,6,'seen','seen','[]','succeeded','2027-01-01 09:58:42.707787','2027-01-01 09:58:42.723437',0.015661,1,NULL);
INSERT INTO "napkin_history_attempts" VALUES(4,0,9,'staged','staged__napkin_backfill_20240601','[]','succeeded','2027-01-01 09:58:43.862531','2027-01-01 09:58:43.919559',0.05704,2,NULL);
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
INSERT INTO "napkin_history_runs" VALUES(1,'bbc1ee0b-f85e-443c-a486-a025b1539be2','shop','shop','duckdb:/project/warehouse.duckdb','run','succeeded','2027-01-01 09:58:40.512443','2027-01-01 09:58:40.682248','2027-01-01 09:58:40.512443','/tmp',7);
INSERT INTO "napkin_history_runs" VALUES(2,'90f692e4-0890-4dfd-a899-e459f6188961','shop','shop','duckdb:/project/warehouse.duckdb','run','succeeded','2027-01-01 09:58:41.697500','2027-01-01 09:58:41.763455','2027-01-01 09:58:41.697500','/tmp',1);
INSERT INTO "napkin_history_runs" VALUES(3,'34fc3736-1bc7-48d2-8e41-5aeebb82b539','shop','shop','duckdb:/project/warehouse.duckdb','run','succeeded','2027-01-01 09:58:42.691770','2027-01-01 09:58:42.725065','2027-01-01 09:58:42.691770','/tmp',1);
INSERT INTO "napkin_history_runs" VALUES(4,'dd30d8ee-55b8-4923-99b3-e65dd852570e','shop','shop','duckdb:/project/warehouse.duckdb','backfill initiate','succeeded','2027-01-01 09:58:43.838534','2027-01-01 09:58:43.920905','2027-01-01 09:58:43.838534','/tmp',1);
CREATE TABLE napkin_history_targets (
	number INTEGER NOT NULL, 
	database_key TEXT NOT NULL, 
	name_key TEXT NOT NULL, 
	PRIMARY KEY (number), 
	UNIQUE (database_key, name_key)
);
INSERT INTO "napkin_history_targets" VALUES(1,'duckdb:/project/warehouse.duckdb','counted');
INSERT INTO "napkin_history_targets" VALUES(2,'duckdb:/project/warehouse.duckdb','daily');
INSERT INTO "napkin_history_targets" VALUES(3,'duckdb:/project/warehouse.duckdb','names');
INSERT INTO "napkin_history_targets" VALUES(4,'duckdb:/project/warehouse.duckdb','priced');
INSERT INTO "napkin_history_targets" VALUES(5,'duckdb:/project/warehouse.duckdb','seed');
INSERT INTO "napkin_history_targets" VALUES(6,'duckdb:/project/warehouse.duckdb','seen');
INSERT INTO "napkin_history_targets" VALUES(7,'duckdb:/project/warehouse.duckdb','staged');
INSERT INTO "napkin_history_targets" VALUES(8,'duckdb:/project/warehouse.duckdb','halves');
INSERT INTO "napkin_history_targets" VALUES(9,'duckdb:/project/warehouse.duckdb','staged__napkin_backfill_20240601');
CREATE INDEX napkin_history_runs_by_status ON napkin_history_runs (status);
CREATE INDEX napkin_history_runs_by_app ON napkin_history_runs (app_key, number);
CREATE INDEX napkin_history_attempts_by_target ON napkin_history_attempts (target, started_at);
COMMIT;
