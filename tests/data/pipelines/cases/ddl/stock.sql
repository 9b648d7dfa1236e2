create table erp.bins (
  site text check (site in ('north', 'south')),
  bin int,
  label text not null unique,
  capacity int not null check (capacity > 0),
  primary key (site, bin)
);
create table erp.stock (
  id int primary key,
  site text not null,
  bin int not null,
  low int not null check (low >= 0),
  high int not null,
  opened date not null,
  closed date,
  check (high > low),
  check (closed is null or closed >= opened),
  foreign key (site, bin) references erp.bins (site, bin)
);
create table erp.locks (
  stock_id int primary key references erp.stock (id),
  owner varchar(3) not null
);
