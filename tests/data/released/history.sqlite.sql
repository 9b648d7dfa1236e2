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
INSERT INTO "napkin_history_attempts" VALUES(1,0,5,'seed','seed','[]','succeeded','2027-01-01 09:58:44.881004','2027-01-01 09:58:44.887745',0.006749,2,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,1,3,'names','names','[0]','succeeded','2027-01-01 09:58:44.953292','2027-01-01 09:58:44.968358',0.015079,NULL,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,2,1,'counted','counted','[1]','succeeded','2027-01-01 09:58:45.017650','2027-01-01 09:58:45.028720',0.01108,1,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,3,4,'priced','priced','[0]','succeeded','2027-01-01 09:58:44.969686','2027-01-01 09:58:45.016434',0.046766,2,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,4,6,'seen','seen','[]','succeeded','2027-01-01 09:58:44.889625','2027-01-01 09:58:44.899850',0.010236,1,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,5,2,'daily','daily','[]','succeeded','2027-01-01 09:58:44.905446','2027-01-01 09:58:44.917380',0.011949,3,NULL);
INSERT INTO "napkin_history_attempts" VALUES(1,6,7,'staged','staged','[]','succeeded','2027-01-01 09:58:44.922486','2027-01-01 09:58:44.949438',0.026965,3,NULL);
INSERT INTO "napkin_history_attempts" VALUES(2,0,8,'halves','halves','[]','succeeded','2027-01-01 09:58:45.841820','2027-01-01 09:58:45.893461',0.051653,3,NULL);
INSERT INTO "napkin_history_attempts" VALUES(3,0,6,'seen','seen','[]','succeeded','2027-01-01 09:58:46.719899','2027-01-01 09:58:46.729290',0.009401,1,NULL);
INSERT INTO "napkin_history_attempts" VALUES(4,0,9,'staged','staged__napkin_backfill_20240601','[]','succeeded','2027-01-01 09:58:47.548051','2027-01-01 09:58:47.594010',0.045973,2,NULL);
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
INSERT INTO "napkin_history_runs" VALUES(1,'e4d6f2e1-51ef-4159-92e4-3788cd2fbcee','shop','shop','sqlite:/project/warehouse.sqlite','run','succeeded','2027-01-01 09:58:44.873556','2027-01-01 09:58:45.029801','2027-01-01 09:58:44.873556','/tmp',7);
INSERT INTO "napkin_history_runs" VALUES(2,'26805eb4-c220-4818-aaed-06853f8f17b7','shop','shop','sqlite:/project/warehouse.sqlite','run','succeeded','2027-01-01 09:58:45.827661','2027-01-01 09:58:45.895488','2027-01-01 09:58:45.827661','/tmp',1);
INSERT INTO "napkin_history_runs" VALUES(3,'41b5f456-893a-4011-ad0c-f517cf82489d','shop','shop','sqlite:/project/warehouse.sqlite','run','succeeded','2027-01-01 09:58:46.704896','2027-01-01 09:58:46.731350','2027-01-01 09:58:46.704896','/tmp',1);
INSERT INTO "napkin_history_runs" VALUES(4,'ac8b1483-3541-42ca-8b72-90dd7e774d18','shop','shop','sqlite:/project/warehouse.sqlite','backfill initiate','succeeded','2027-01-01 09:58:47.540394','2027-01-01 09:58:47.595116','2027-01-01 09:58:47.540394','/tmp',1);
CREATE TABLE napkin_history_targets (
	number INTEGER NOT NULL, 
	database_key TEXT NOT NULL, 
	name_key TEXT NOT NULL, 
	PRIMARY KEY (number), 
	UNIQUE (database_key, name_key)
);
INSERT INTO "napkin_history_targets" VALUES(1,'sqlite:/project/warehouse.sqlite','counted');
INSERT INTO "napkin_history_targets" VALUES(2,'sqlite:/project/warehouse.sqlite','daily');
INSERT INTO "napkin_history_targets" VALUES(3,'sqlite:/project/warehouse.sqlite','names');
INSERT INTO "napkin_history_targets" VALUES(4,'sqlite:/project/warehouse.sqlite','priced');
INSERT INTO "napkin_history_targets" VALUES(5,'sqlite:/project/warehouse.sqlite','seed');
INSERT INTO "napkin_history_targets" VALUES(6,'sqlite:/project/warehouse.sqlite','seen');
INSERT INTO "napkin_history_targets" VALUES(7,'sqlite:/project/warehouse.sqlite','staged');
INSERT INTO "napkin_history_targets" VALUES(8,'sqlite:/project/warehouse.sqlite','halves');
INSERT INTO "napkin_history_targets" VALUES(9,'sqlite:/project/warehouse.sqlite','staged__napkin_backfill_20240601');
CREATE INDEX napkin_history_runs_by_app ON napkin_history_runs (app_key, number);
CREATE INDEX napkin_history_runs_by_status ON napkin_history_runs (status);
CREATE INDEX napkin_history_attempts_by_target ON napkin_history_attempts (target, started_at);
COMMIT;
